// Builds elements. A string only ever becomes a text node or an attribute's value, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// `tag` may have classes, as in "p.soft.small". The attributes may be left out.
function build(namespace, tag, rest) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElementNS(namespace, name);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

const html = (tag, ...rest) => build("http://www.w3.org/1999/xhtml", tag, rest);
const svg = (tag, ...rest) => build("http://www.w3.org/2000/svg", tag, rest);

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`;
const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
const kindOf = (name) => (name.startsWith("to ") ? "action" : "object");
const entityOf = (name, kind) => (kind === "action" ? `to ${name}` : name);

function bar(share) {
  const width = `${100 * Math.min(1, Math.max(0, share))}%`;
  return html("span.bar", html("span", { style: { width } }));
}

function table(tag, header, rows) {
  const cells = (name, row) => row.map((cell) => html(name, cell));
  const body = rows.map((row) => html("tr", cells("td", row)));
  const head = html("thead", html("tr", cells("th", header)));
  return html("div.scroll", html(tag, head, html("tbody", body)));
}

const heading = (title, about) => html("div", html("h2", title), html("p.soft.small", about));

function tile(figure, name, href) {
  const content = [html("strong", figure), html("span.soft.small", name)];
  return html(href ? "a.card.tile" : "div.card.tile", { href }, content);
}

// Of the buttons in `group`, only `button` stays pressed.
function press(group, button) {
  for (const other of group.querySelectorAll("[aria-pressed]")) {
    other.setAttribute("aria-pressed", other === button);
  }
}

// Shows the first of `items`, and the rest on request. `wrap` makes the element that holds some.
function folded(items, shown, wrap) {
  if (items.length <= shown + 1) return wrap(items);
  const unfold = () => {
    const all = wrap(items);
    box.replaceChildren(all);
    all.setAttribute("tabindex", "-1");
    (items[shown].querySelector?.("button") ?? all).focus({ preventScroll: true });
  };
  const more = html("button.more", { onclick: unfold }, `${number(items.length - shown)} more`);
  const box = html("div", wrap(items.slice(0, shown)), more);
  return box;
}

// On a narrow screen, a panel may lie far from what was chosen.
const reveal = (panel) => panel.scrollIntoView({ block: "nearest" });

let toastTimer;
function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 7000);
}
