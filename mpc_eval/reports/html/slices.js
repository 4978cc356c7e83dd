// One chart of one metric by one field: a mark and an interval for each slice and system.
const FEW_SLICES = 10;

function startSlices({ systems, metrics, start, fields }, { noun, systems: browsed, metrics: scored }) {
  if (!fields.length) return;
  bind(byId("slice-field"), "field");
  bind(byId("slice-metric"), "chart");
  byId("slice-more").addEventListener("click", () => {
    go("slices", changed({ slices: parsed(location.hash).settings.has("slices") ? "" : "all" }));
  });
  painters.push(draw);

  function draw(settings) {
    offer(byId("slice-field"), fields.map(({ name }) => [name, name]), settings.get("field") ?? start.field);
    offer(byId("slice-metric"), metrics.map(({ key, title }) => [key, title]), settings.get("chart") ?? start.metric);
    const field = fields[byId("slice-field").selectedIndex];
    const place = byId("slice-metric").selectedIndex;
    const metric = metrics[place];
    const values = shownValues(field, place, settings.has("slices"));
    const [lowest, highest] = axisEnds(values.flatMap((value) => value.points[place]), metric);
    const share = (value) => (100 * (value - lowest)) / (highest - lowest);
    const isScored = scored.some(({ key }) => key === metric.key);
    const groups = values.map((value) => {
      const slice = { [`by.${field.name}`]: value.name, [isScored ? "metric" : "pooled"]: metric.key };
      const link = linkTo(slice, `${field.name}: ${value.name}`);
      const points = value.points[place];
      const lines = points.map((point, system) => {
        const sort = point?.[0] < points[0]?.[0] ? "below" : "above";
        return line(point, system, metric, share, system < browsed.length ? { ...slice, system, against: 0, sort } : slice);
      });
      return element("div", "slice", element("h3", "", link, " ", element("small", "", counted(value.size, noun))), element("div", "", lines));
    });
    const ticks = [lowest, (lowest + highest) / 2, highest].map((tick) => element("span", "", figure(tick, metric)));
    const axis = element("div", "slice", element("span"), element("div", "line", element("span"), element("div", "axis", ticks)));
    axis.ariaHidden = "true";
    byId("slice-chart").replaceChildren(...groups, axis);
    byId("slice-more").hidden = field.values.length <= FEW_SLICES;
    byId("slice-more").textContent = settings.has("slices") ? "Show fewer" : `Show ${field.values.length - FEW_SLICES} more`;
    const cut = field.total > values.length ? `: ${values.length} of ${count(field.total)} slices, the significant and then the largest` : "";
    byId("slice-note").textContent = `${metric.title} by ${field.name}${cut}.${metric.caution ? ` ${metric.caution}.` : ""}`;
  }

  /** A few slices keep their natural order. Of many, the worst come first, then the other significant ones. */
  function shownValues(field, place, all) {
    if (field.values.length <= FEW_SLICES) return field.values;
    const weight = (value) => {
      const points = value.points[place];
      const decided = points.slice(0, browsed.length).filter((point) => point?.[4]);
      const drops = decided.filter((point) => point[4] === "worse").map((point) => Math.abs(point[0] - points[0][0]));
      return drops.length ? 2 + Math.max(...drops) : Math.sign(decided.length);
    };
    const ranked = [...field.values].sort((a, b) => weight(b) - weight(a) || b.size - a.size);
    return all ? ranked : ranked.slice(0, FEW_SLICES);
  }

  function line(point, system, metric, share, opens) {
    const [value = null, low = null, high = null, deviation = null, verdict] = point ?? [];
    const bounded = low !== null && high !== null;
    const track = element(
      "span",
      `track tone${system % TONES}`,
      bounded && placed(element("i"), { left: `${share(low)}%`, right: `${100 - share(high)}%` }),
      value !== null && placed(badge(system), { left: `${share(value)}%` }),
    );
    track.ariaHidden = "true";
    const figures = element(
      "small",
      "",
      element("b", "", figure(value, metric)),
      deviation !== null && ` ± ${figure(deviation, metric)}`,
      bounded && element("span", "bounds", ` [${figure(low, metric)}, ${figure(high, metric)}]`),
      verdict && element("span", verdict, " ", linkTo(opens, `${GLYPHS[verdict]}\u00a0${verdict}`)),
    );
    return element("div", "line", element("span", "name", badge(system), systems[system]), track, figures);
  }
}

/** Round numbers around all the points, on whatever scale the metric has. */
function axisEnds(points, metric) {
  const ends = points.flatMap((point) => point?.slice(0, 3) ?? []).filter((end) => end !== null);
  if (!ends.length) return [0, 1];
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const step = 10 ** Math.floor(Math.log10(Math.max((most - least) / 2, 10 ** (1 - metric.decimals))));
  const lowest = step * Math.floor(least / step);
  return [lowest, Math.max(lowest + step, step * Math.ceil(most / step))];
}
