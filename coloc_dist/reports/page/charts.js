// `scores` are pairs of a score and the number of images that have it.
function histogram(scores, low, high, threshold) {
  const bins = Array(50).fill(0);
  const binOf = score => Math.min(Math.floor(bins.length * (score - low) / (high - low)), 49);
  for (const [score, images] of scores) bins[binOf(score)] += images;
  const tallest = Math.max(...bins);
  return svg("svg", { class: "histogram", viewBox: "0 0 50 1", preserveAspectRatio: "none" },
    bins.map((images, bin) => svg("rect", {
      class: bin < binOf(threshold) && "under",
      x: bin + 0.08, width: 0.84, y: 1 - images / tallest, height: images / tallest,
    })));
}

function convergence(gaps) {
  const logs = gaps.map(gap => Math.log10(Math.max(gap, 1e-12)));
  const low = Math.floor(logs.reduce((a, b) => Math.min(a, b)));
  const high = Math.max(Math.ceil(logs.reduce((a, b) => Math.max(a, b))), low + 1);
  const x = round => 46 + 420 * round / Math.max(gaps.length - 1, 1);
  const y = log => 10 + 140 * (high - log) / (high - low);
  const step = Math.ceil((high - low) / 6);
  const decades = Array.from({ length: (high - low) / step + 1 }, (_, i) => high - i * step);
  return svg("svg", { class: "convergence", viewBox: "0 0 480 176" },
    decades.map(decade => [
      svg("line", { x1: 46, x2: 466, y1: y(decade), y2: y(decade) }),
      svg("text", { x: 38, y: y(decade) + 4, "text-anchor": "end" }, `1e${decade}`),
    ]),
    svg("polyline", { points: logs.map((log, round) => `${x(round)},${y(log)}`).join(" ") }),
    svg("circle", { cx: x(gaps.length - 1), cy: y(logs.at(-1)), r: 3.5 }),
    svg("text", { x: 46, y: 170 }, "round 1"),
    gaps.length > 1 && svg("text", { x: 466, y: 170, "text-anchor": "end" }, count(gaps.length)));
}
