"""Human evaluation: drawing a blind sample, scoring its ratings, and correlating metrics with them."""
