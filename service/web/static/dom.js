// Building elements. A string always becomes a text node, so nothing a user wrote is read as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

export const badge = (word) => element("span", { class: `badge ${word}` }, word);

export function table(label, header, rows) {
  const head = element("tr", {}, header.map((name) => element("th", { scope: "col" }, name)));
  const body = rows.map((cells) => element("tr", {}, cells.map((cell) => element("td", {}, cell))));
  return element(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": label },
    element("table", {}, element("thead", {}, head), element("tbody", {}, body)),
  );
}

// Replaces a node's children, and leaves the keyboard's focus and the scrolling where they were.
export function update(node, ...children) {
  const fresh = element("div", {}, ...children);
  const old = node.childNodes;
  if (old.length === fresh.childNodes.length && [...old].every((child, i) => child.isEqualNode(fresh.childNodes[i]))) return;
  const stops = () => [...node.querySelectorAll("a, button, .scroll")];
  const identity = (stop) => stop.getAttribute("href") ?? stop.getAttribute("aria-label") ?? stop.textContent;
  const before = new Map(stops().map((stop) => [identity(stop), [stop === document.activeElement, stop.scrollLeft, stop.scrollTop]]));
  node.replaceChildren(...fresh.childNodes);
  for (const stop of stops()) {
    const [focused, left, top] = before.get(identity(stop)) ?? [false, 0, 0];
    if (focused) stop.focus({ preventScroll: true });
    stop.scrollTo(left, top);
  }
}
