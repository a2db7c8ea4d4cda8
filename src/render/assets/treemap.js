// A squarified treemap, two levels deep. A click goes down, and the trail above it goes back up.

// Fills the box strip by strip along its short side, ending a strip when one more tile would make it less square.
function squarify(nodes, total, box) {
  const sorted = nodes.filter((node) => node.bytes > 0).sort((a, b) => b.bytes - a.bytes);
  const areaPerByte = (box.width * box.height) / Math.max(total, sorted.reduce((sum, node) => sum + node.bytes, 0));
  const tiles = [];
  let { left, top, width, height } = box;
  for (let first = 0; first < sorted.length && width >= 1 && height >= 1; ) {
    const side = Math.min(width, height);
    let [end, area, best] = [first, 0, Infinity];
    for (; end < sorted.length; end++) {
      const last = sorted[end].bytes * areaPerByte;
      const squared = ((area + last) / side) ** 2;
      const worst = Math.max((sorted[first].bytes * areaPerByte) / squared, squared / last);
      if (worst > best) break;
      [area, best] = [area + last, worst];
    }
    const thickness = area / side;
    const isColumn = width >= height;
    let along = 0;
    for (const node of sorted.slice(first, end)) {
      const length = (node.bytes * areaPerByte) / thickness;
      tiles.push(isColumn ? { node, left, top: top + along, width: thickness, height: length } : { node, left: left + along, top, width: length, height: thickness });
      along += length;
    }
    if (isColumn) [left, width] = [left + thickness, width - thickness];
    else [top, height] = [top + thickness, height - thickness];
    first = end;
  }
  return tiles.filter((tile) => tile.width >= 2 && tile.height >= 2);
}

function drawTreemap(figure) {
  const HEADER = 20;
  const root = dataOf(figure);
  const trailBar = element("nav");
  const area = element("div", { className: "area" });
  const status = element("p", { className: "muted" });
  const sizeOf = (node) => withUnit(node.bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
  const describe = (node) => `${sizeOf(node)} ${node.label}`;
  let trail = [root];

  function goTo(path) {
    trail = path;
    draw();
  }

  function addTile({ node, ...box }, colour, path, gap) {
    const tile = element("div", { className: "tile", textContent: box.width > 36 && box.height > 16 ? `${node.label} ${sizeOf(node)}` : "" });
    for (const [edge, pixels] of Object.entries(box)) tile.style[edge] = `${pixels}px`;
    tile.style.background = colour;
    tile.onpointerenter = () => (status.textContent = `${((100 * node.bytes) / root.bytes).toFixed(1)}%, ${sizeOf(node)}: ${node.label}`);
    tile.onclick = () => path.at(-1).children.length > 0 && goTo(path);
    area.append(tile);
  }

  function draw() {
    const crumb = (node, depth) => element("button", { textContent: node.label.slice(0, 60), onclick: () => goTo(trail.slice(0, depth + 1)) });
    trailBar.replaceChildren(...trail.map(crumb));
    area.replaceChildren();
    const shown = trail.at(-1);
    const whole = { left: 0, top: 0, width: area.clientWidth, height: area.clientHeight };
    squarify(shown.children, shown.bytes, whole).forEach((tile, index) => {
      const path = [...trail, tile.node];
      addTile(tile, colourOf(index), path, "  ");
      const inside = { left: tile.left + 3, top: tile.top + HEADER, width: tile.width - 6, height: tile.height - HEADER - 3 };
      for (const child of squarify(tile.node.children, tile.node.bytes, inside)) addTile(child, colourOf(index, 80), path, "\n");
    });
  }

  figure.append(trailBar, area, status);
  addEventListener("resize", draw);
  draw();
}

document.querySelectorAll("figure.treemap").forEach(drawTreemap);
