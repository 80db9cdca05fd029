// Shared helpers. page.py concatenates the scripts into one module, with this file first.
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const formatCount = (value) => Math.round(value).toLocaleString("en");
const formatSigned = (value) => (value === null ? "–" : (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2));

function formatPercent(fraction) {
  if (fraction === null) return "–";
  if (fraction > 0.99 && fraction < 1) return ">99%";
  return fraction > 0 && fraction < 0.01 ? "<1%" : `${Math.round(fraction * 100)}%`;
}

// Rounds down to three decimal places, so that a displayed precision or recall is never overstated.
const roundDown = (fraction) => Math.floor(fraction * 1000 + 1e-9) / 1000;
const formatPercentFloor = (fraction) => (fraction === null ? "–" : `${(100 * roundDown(fraction)).toFixed(1)}%`);

// String children are appended as text nodes, so user input is never parsed as HTML. Falsy children are skipped.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}
const html = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// <bdi> isolates the direction of `value`, so right-to-left text does not reorder adjacent content.
const createIsolatedText = (value, className = "") => html("bdi", { class: className }, value);
const getDisplayName = (pair, end) => pair[`${end}_label`] ?? pair[`${end}_id`] ?? "nobody";
