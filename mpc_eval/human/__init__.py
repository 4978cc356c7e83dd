"""Human evaluation: drawing a blind sheet, scoring filled ones, and setting metrics beside ratings."""
