// One chart of one metric by one field: a dot and an interval for each slice and system.
const FEW_SLICES = 10;

function startSlices({ systems, metrics, cautions, leading, fields }) {
  if (!fields.length) return;
  const fieldMenu = fill(byId("slice-field"), fields.map((field) => field.name), draw);
  const metricMenu = fill(byId("slice-metric"), metrics, draw);
  metricMenu.selectedIndex = leading;
  let all = false;
  byId("slice-more").addEventListener("click", () => {
    all = !all;
    draw();
  });
  draw();

  function draw() {
    const field = fields[fieldMenu.selectedIndex];
    const metric = metricMenu.selectedIndex;
    const largest = [...field.values].sort((a, b) => b.rows - a.rows).slice(0, FEW_SLICES);
    const values = field.values.filter((value) => all || largest.includes(value));
    const ends = values.flatMap((value) => value.points[metric].flatMap((point) => point?.slice(0, 3) ?? []));
    const step = 10 ** Math.floor(Math.log10(Math.max(0.1, ...ends.map(Math.abs)) / 2));
    const lowest = step * Math.floor(Math.min(0, ...ends) / step);
    const highest = step * Math.ceil(Math.max(step, ...ends) / step);
    const share = (value) => (100 * (value - lowest)) / (highest - lowest);
    const groups = values.map((value) =>
      element(
        "div",
        "slice",
        element("h3", "", `${field.name}: ${value.name} `, element("small", "", `${count(value.rows)} row${value.rows > 1 ? "s" : ""}`)),
        element("div", "", value.points[metric].map((point, system) => line(point, system, share))),
      ),
    );
    const ticks = [lowest, (lowest + highest) / 2, highest].map((tick) => element("span", "", fixed(tick)));
    const axis = element("div", "slice", element("span"), element("div", "line", element("span"), element("div", "axis", ticks)));
    axis.ariaHidden = "true";
    byId("slice-chart").replaceChildren(...groups, axis);
    byId("slice-more").hidden = field.values.length <= FEW_SLICES;
    byId("slice-more").textContent = all ? "Show fewer" : `Show ${field.values.length - FEW_SLICES} more`;
    const cut = field.total > values.length;
    byId("slice-note").textContent =
      `${metrics[metric]} by ${field.name}` +
      (cut ? `: the ${values.length} largest of ${count(field.total)} slices.` : ".") +
      cautions[metric];
  }

  function line(point, system, share) {
    const [value, low, high, verdict] = point ?? [null, null, null];
    const track = element(
      "span",
      `track tone${system % SHAPES.length}`,
      low !== null && placed(element("i"), { left: `${share(low)}%`, right: `${100 - share(high)}%` }),
      value !== null && placed(shape(system), { left: `${share(value)}%` }),
    );
    track.ariaHidden = "true";
    const figures = element(
      "small",
      "",
      element("b", "", fixed(value)),
      low !== null && element("span", "bounds", ` [${fixed(low)}, ${fixed(high)}]`),
      verdict && element("span", verdict, ` ${GLYPHS[verdict]} ${verdict}`),
    );
    return element("div", "line", element("span", "name", shape(system), systems[system]), track, figures);
  }
}

startSlices(embedded("slice-data"));
