const main = document.querySelector("main");
const hasTruth = run.accuracy !== null;
const accuracyName = run.applied ? "AP50" : "CorLoc";
const hasElsewhere = run.classes.some(row => row.elsewhere);
const isDone = row => row.state === "done";
const trouble = row => row.state === "failed" ? 3 : row.doubts.length ? 2 : isDone(row) ? 0 : 1;

function status(row) {
  const [kind, text] = [
    ["faint", "done"],
    ["faint", row.state],
    ["warn", `Doubtful: ${row.doubts.join(" ")}`],
    ["bad", `Failed: ${row.reason}`],
  ][trouble(row)];
  return html("span", { class: kind }, text);
}

const numeric = (title, key, format = count) => ({
  title,
  kind: "number",
  value: row => isDone(row) ? row[key] ?? -1 : -1,
  cell: row => isDone(row) && row[key] !== null ? format(row[key]) : "–",
});
const columns = [
  {
    title: "Class",
    value: row => row.label,
    cell: row => html("a", { href: `#${row.script.slice(0, -3)}` }, row.label),
  },
  run.applied ? numeric("Found in", "found") : numeric("Images", "images"),
  numeric(run.applied ? "Absent from" : "Outsiders", "absent"),
  hasElsewhere && numeric("Elsewhere", "elsewhere"),
  numeric("Skipped", "skipped"),
  numeric("Mean score", "mean_score", score => score.toFixed(2)),
  hasTruth && numeric(accuracyName, "accuracy", value => value.toFixed(1)),
  numeric("Rounds", "rounds"),
  { title: "Status", value: row => -trouble(row), cell: status },
].filter(column => column);

// It outlives the view, so coming back from a class finds the table as it was left.
const listing = { search: "", column: columns.at(-1), direction: 1 };

function overview() {
  const holder = html("div", {});
  const header = column => html("th", { class: column.kind ?? false }, html("button", {
    onclick() {
      listing.direction = listing.column === column ? -listing.direction : 1;
      listing.column = column;
      list();
    },
  }, column.title, listing.column === column && (listing.direction > 0 ? " ↑" : " ↓")));
  function list() {
    const { search, column: { value }, direction } = listing;
    const rows = run.classes
      .filter(row => row.label.toLowerCase().includes(search.toLowerCase()))
      .sort((a, b) => direction * ((value(a) > value(b)) - (value(a) < value(b))));
    replace(holder, paged(rows, 100, page => html("table", { class: "classes" },
      html("tr", {}, html("th", {}), columns.map(header)),
      page.map(row => html("tr", {},
        html("td", {}, row.cover.map(card => picture(card))),
        columns.map(column => html("td", { class: column.kind ?? false }, column.cell(row))))))));
  }
  list();
  const total = key => count(sum(run.classes.map(row => row[key])));
  const [, unfinished, doubtful, failed] = [0, 1, 2, 3]
    .map(level => run.classes.filter(row => trouble(row) === level).length);
  replace(main,
    html("h1", {}, "Classes"),
    figures([
      ["classes", count(run.classes.length)],
      run.applied ? ["times found", total("found")] : ["images and frames", total("images")],
      !run.applied && ["outsiders", total("absent")],
      ["skipped files", total("skipped")],
      hasTruth && [`mean ${accuracyName}`, run.accuracy.toFixed(1)],
    ]),
    run.missing && notice("bad", run.missing),
    failed && notice("bad", `Failed classes: ${count(failed)}.`),
    doubtful && notice("warn",
      `Doubtful classes: ${count(doubtful)}. Look at their boxes before you train on them.`),
    unfinished && notice("faint", `Classes that are not finished: ${count(unfinished)}.`),
    html("div", { class: "panel" },
      html("input", {
        type: "search", placeholder: "Find a class", "aria-label": "Find a class",
        value: listing.search,
        oninput(event) {
          listing.search = event.target.value;
          list();
        },
      }),
      holder),
    run.notes.map(note => html("p", { class: "faint" }, note)),
    html("details", {}, html("summary", {}, "Settings"), html("div", { class: "panel" },
      table(Object.entries(run.settings).map(([name, value]) => [name, JSON.stringify(value)])))));
}

const sampled = (shown, total) =>
  shown < total ? `a sample of ${count(shown)}, spread over all ${count(total)}` : count(total);

// The slider, and the galleries and film strips that follow it.
function thresholded(content) {
  const low = content.scores[0]?.[0] ?? 0;
  const high = Math.max(content.scores.at(-1)?.[0] ?? 1, low + 0.001);
  const total = sum(content.scores.map(([, images]) => images));
  const [chart, outcome, pictures] = [0, 1, 2].map(() => html("div", {}));
  const slider = html("input", {
    type: "range", min: low, max: high, step: 0.001, value: low, "aria-label": "Lowest score kept",
    oninput: update,
  });
  const worstFirst = html("input", { type: "checkbox", onchange: update });
  function update() {
    const threshold = slider.valueAsNumber;
    const kept = sum(content.scores.map(([score, images]) => score >= threshold ? images : 0));
    const above = content.stills.filter(card => card.limit >= threshold);
    const below = content.stills.filter(card => card.limit < threshold);
    const isSample = content.stills.length < content.totals.stills;
    replace(chart, total && histogram(content.scores, low, high, threshold));
    replace(outcome,
      html("b", { id: "kept" }, `Keeps ${count(kept)} of ${count(total)}`), html("br", {}),
      html("code", {}, "coloc export", threshold > low && ` --min-score ${threshold}`),
      threshold > low && threshold < run.sure && [html("br", {}),
        html("small", {}, `Also exports instances under ${run.sure}, which are not drawn.`)]);
    replace(pictures,
      above.length && html("section", { id: "above" },
        heading("Kept", isSample ? `${count(above.length)} shown, as a sample` : count(above.length)),
        gallery(worstFirst.checked ? above.reverse() : above, 60)),
      below.length && html("section", { id: "below" },
        heading("Under the threshold", count(below.length) + (isSample ? " shown" : "")),
        gallery(below, 24)),
      content.strips.length && html("section", { id: "videos" },
        heading("Videos", sampled(content.strips.length, content.totals.strips)),
        paged(content.strips, 8, page => page.map(cards => filmStrip(cards, threshold)))));
  }
  update();
  const key = (kind, text) => html("small", { class: `key ${kind}` }, text);
  const cards = [content.stills, content.outsiders, content.strips, content.elsewhere].flat(2);
  return html("div", {},
    html("div", { class: "panel row threshold" },
      html("div", { class: "slider" }, chart, slider), outcome,
      content.stills.length && html("label", {}, worstFirst, " Lowest scores first"),
      key("", "box"), key("further", "further instance"),
      cards.some(card => card.masks.length) && key("mask", "mask"),
      cards.some(card => card.others.length) && key("other", "other class"),
      hasTruth && key("truth", "truth")),
    pictures);
}

function outsiders(cards, total) {
  const [title, detail, text] = run.applied
    ? ["Absent", `the ${count(cards.length)} best-scored of ${count(total)}`,
      `No box scores ${run.sure}. A lower --min-score exports those that reach it.`]
    : ["Outsiders", sampled(cards.length, total),
      "Judged not to show the object. Exports leave out these boxes."];
  return html("section", { id: "outsiders" },
    heading(title, detail), html("p", { class: "faint" }, text), gallery(cards, 24));
}

const wantedClass = () => run.classes.find(row => `#${row.script}` === `${location.hash}.js`);

// Each class's script calls this: a page opened from a disk may run scripts but not read files.
function showClass(content) {
  const row = wantedClass();
  if (row?.label !== content.label) return;
  replace(main,
    html("a", { href: "#" }, "← All classes"),
    html("h1", {}, row.label),
    isDone(row) && figures([
      ["images and frames", count(row.images)],
      run.applied ? ["found in", count(row.found)] : ["outsiders", count(row.absent)],
      row.elsewhere && ["found elsewhere", count(row.elsewhere)],
      ["skipped files", count(row.skipped)],
      ["mean score", row.mean_score.toFixed(2)],
      row.accuracy !== null && [accuracyName, row.accuracy.toFixed(1)],
    ]),
    run.missing && notice("bad", run.missing),
    trouble(row) && notice(["", "faint", "warn", "bad"][trouble(row)], status(row)),
    (content.stills.length || content.strips.length) && thresholded(content),
    content.elsewhere.length && html("section", { id: "elsewhere" },
      heading("In other classes' images", sampled(content.elsewhere.length, row.elsewhere)),
      gallery(content.elsewhere, 24)),
    content.outsiders.length && outsiders(content.outsiders, content.totals.outsiders),
    content.skipped.length && html("section", { id: "skipped" },
      heading("Skipped files", count(content.skipped.length)),
      html("div", { class: "panel" },
        paged(content.skipped, 50, page => table(page.map(file => [file.path, file.reason]))))),
    content.gaps.length && html("section", { id: "solver" },
      heading("Solver", `relative duality gap, down to ${row.gap.toExponential(1)}`),
      html("div", { class: "panel row" },
        convergence(content.gaps),
        table(content.seconds.map(([stage, seconds]) => [stage, `${seconds.toFixed(2)} s`]),
          { class: "stages" }))));
  scrollTo(0, 0);
}

function route() {
  const row = wantedClass();
  if (!row) return overview();
  document.head.append(html("script", {
    src: asset("classes", row.script),
    onload: event => event.target.remove(),
    onerror: () => replace(main, notice("bad", `Keep the folder ${run.assets} beside this page.`)),
  }));
}
addEventListener("hashchange", route);
route();
