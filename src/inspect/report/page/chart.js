// A line chart of some figures by iteration.

// Round values that enclose `low` and `high`.
function ticks(low, high) {
  const rough = (Math.max(high - low, Math.abs(high) / 100) || 1) / 3;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(1, Math.ceil(high / step) - first) + 1;
  return Array.from({ length: count }, (_, index) => (first + index) * step);
}

// Each series is [name, colour class, function from an iteration's summary to a value or null].
function chart(title, about, allSeries) {
  const pointsOf = (value) =>
    run.iterations.map((own) => [own.iteration, value(own)]).filter((point) => point[1] !== null);
  const series = allSeries
    .map(([name, tone, value]) => ({ name, tone, points: pointsOf(value) }))
    .filter((own) => own.points.length);
  if (!series.length) return null;
  const values = series.flatMap((own) => own.points.map((point) => point[1]));
  const levels = ticks(Math.min(...values), Math.max(...values));
  const [left, right, top, bottom, last] = [44, 352, 10, 160, run.iterations.length];
  const pitch = (right - left) / last;
  const x = (iteration) => left + (iteration - 0.5) * pitch;
  const y = (value) =>
    bottom - ((value - levels[0]) / (levels.at(-1) - levels[0])) * (bottom - top);
  const short = (value) =>
    value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 5 });

  const level = (value) => [
    svg("path.rule", { d: `M${left} ${y(value)}H${right}` }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, short(value)),
  ];
  const mark = ({ iteration }) =>
    (iteration - 1) % Math.ceil(last / 10) === 0 &&
    svg("text", { x: x(iteration), y: bottom + 18, "text-anchor": "middle" }, iteration);
  const line = ({ name, tone, points }) => {
    const corners = points.map(([iteration, value]) => `${x(iteration)} ${y(value)}`);
    const dot = ([iteration, value]) => {
      const tooltip = svg("title", `${name}: ${number(value)}`);
      return svg("circle", { cx: x(iteration), cy: y(value), r: 3.5 }, tooltip);
    };
    return svg(`g.series.${tone}`, svg("path", { d: `M${corners.join("L")}` }), points.map(dot));
  };
  const width = Math.min(pitch, 28);
  const band = { x: x(run.best_iteration) - width / 2, y: 0, width, height: bottom + 26, rx: 6 };
  const kept = run.best_iteration ? svg("rect.kept", band) : null;
  const label = `${title} by iteration; the table below has the figures`;
  const box = { viewBox: "0 0 360 188", role: "img", "aria-label": label };
  const keys = series.map(({ name, tone }) => html(`span.key.${tone}`, name));
  return html(
    "figure.card.stack.tight",
    html("figcaption", html("h2", title), html("p.soft.small", about)),
    svg("svg.chart", box, kept, levels.map(level), run.iterations.map(mark), series.map(line)),
    html("p.row.small.soft", keys),
  );
}
