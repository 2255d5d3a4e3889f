// Text reaches the page only through `append` and `setAttribute`, so it is never read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(child => child));
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const replace = (element, ...children) => {
  element.replaceChildren();
  fill(element, {}, children);
};

const count = value => value.toLocaleString("en");
const sum = values => values.reduce((total, value) => total + value, 0);
const fileName = path => path.split("/").pop();
const asset = (kind, name) => [run.assets, kind, name].map(encodeURIComponent).join("/");
const notice = (kind, ...text) => html("p", { class: `notice ${kind}` }, text);
const heading = (title, detail) => html("h2", {}, title, html("small", {}, detail));
const table = (rows, attributes = {}) => html("table", attributes,
  rows.map(cells => html("tr", {}, cells.map(cell => html("td", {}, cell)))));
const figures = pairs => html("div", { class: "figures" }, pairs.filter(pair => pair)
  .map(([name, value]) => html("div", {}, html("b", {}, value), html("small", {}, name))));

// Only one page of a long list is ever in the document.
function paged(items, size, render) {
  const holder = html("div", {});
  function show(start) {
    const end = Math.min(start + size, items.length);
    const button = (text, to, disabled) => html("button", {
      disabled,
      onclick() {
        show(to);
        scrollBy(0, holder.getBoundingClientRect().top - 160);
      },
    }, text);
    replace(holder, render(items.slice(start, end)), items.length > size &&
      html("div", { class: "pager" },
        button("Previous", start - size, start === 0),
        html("small", {}, `${count(start + 1)} to ${count(end)} of ${count(items.length)}`),
        button("Next", end, end === items.length)));
  }
  show(0);
  return holder;
}

// One element for many boxes keeps a page of crowded pictures quick.
const outlines = (boxes, kind) => boxes.length && svg("path", {
  class: kind, d: boxes.map(([x0, y0, x1, y1]) => `M${x0} ${y0}H${x1}V${y1}H${x0}Z`).join(""),
});

// Other classes' boxes, each class named at its best `names` boxes. `letter` is the text's height
// as a share of the picture's.
function others({ others, size: [width, height] }, letter, names) {
  const size = letter * Math.max(height, width * 0.72);
  const named = new Map();
  return [
    outlines(others.map(([, ...box]) => box), "other"),
    others.map(([label, x0, y0, x1]) => {
      const [times, isRight] = [named.get(label) ?? 0, x0 > width / 2];
      named.set(label, times + 1);
      return times < names && svg("text", {
        x: isRight ? x1 : x0, y: y0 > 1.2 * size ? y0 - 0.3 * size : y0 + size,
        "font-size": size, "stroke-width": size / 4, "text-anchor": isRight && "end",
      }, label);
    }),
  ];
}

function picture(card, isLarge = false) {
  const [width, height] = card.size;
  const outline = ([x0, y0, x1, y1], kind) =>
    svg("rect", { class: kind, x: x0, y: y0, width: x1 - x0, height: y1 - y0 });
  return svg("svg", { class: "picture", viewBox: `0 0 ${width} ${height}` },
    svg("image", {
      href: asset("thumbnails", card.thumbnail), width, height, preserveAspectRatio: "none",
      onerror: event => event.target.remove(),
    }),
    card.masks.map(d => svg("path", { class: "mask", d })),
    isLarge ? others(card, 0.026, 5) : others(card, 0.07, 1),
    outlines(card.further, "further"),
    outline(card.box, card.present ? "chosen" : "absent"),
    (card.truth ?? []).map(box => outline(box, "truth")));
}

function verdict(card) {
  if (card.given) return html("span", { class: "good" }, "example");
  if (!card.truth) {
    return !card.present && html("span", { class: "warn" }, run.applied ? "absent" : "dropped");
  }
  const [right, text] = !card.truth.length ? [!card.present, "no object"]
    : card.present ? [card.iou > 0.5, `IoU ${card.iou.toFixed(2)}`] : [false, "has the object"];
  return html("span", { class: right ? "good" : "bad" }, text);
}

function figure(card, faded = false) {
  const name = card.frame === null ? fileName(card.path) : `frame ${card.frame}`;
  const dialog = document.querySelector("dialog");
  function enlarge() {
    const labels = [...new Set(card.others.map(([label]) => label))];
    replace(dialog, picture(card, true), html("p", {}, card.path), html("p", { class: "faint" },
      card.frame !== null && `${name} · `, `${card.size.join(" × ")} pixels`,
      ` · ${card.box.join(", ")} scores ${card.score}`,
      card.further.length && ` · further instances: ${count(card.further.length)}`,
      labels.length && ` · other classes: ${labels.join(", ")}`));
    dialog.onclick = () => dialog.close();
    dialog.showModal();
  }
  return html("figure", { class: faded && "faded", title: card.path, onclick: enlarge },
    picture(card),
    html("figcaption", {},
      html("b", {}, card.score.toFixed(3)), html("span", { class: "name" }, name),
      verdict(card)));
}

const gallery = (cards, size) => paged(cards, size, page =>
  html("div", { class: "gallery" }, page.map(card => figure(card))));

function filmStrip(cards, threshold) {
  return [
    html("h3", { title: cards[0].path }, fileName(cards[0].path)),
    html("div", { class: "strip" }, cards.map((card, i) => [
      i > 0 && card.shot !== cards[i - 1].shot && html("div", { class: "cut" }, "cut"),
      figure(card, !card.present || card.limit < threshold),
    ])),
  ];
}
