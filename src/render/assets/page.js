// What the other scripts share. Text from a report only ever goes into textContent or onto a canvas.

function element(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}

function dataOf(figure) {
  return JSON.parse(figure.querySelector("script").textContent);
}

function withUnit(value, step, units) {
  let unit = 0;
  for (; unit + 1 < units.length && Math.abs(value) >= step; unit++) value /= step;
  return `${Number(value.toPrecision(4))} ${units[unit]}`;
}

// Neighbouring indices get far-apart hues.
function colourOf(index, lightness = 68) {
  return `hsl(${(210 + index * 137.5) % 360} 55% ${lightness}%)`;
}

document.getElementById("theme").onclick = () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  dispatchEvent(new Event("resize"));
};

document.querySelector("details:has(.pair)")?.setAttribute("open", "");
