// A zoomable timeline. Spans are packed into rows where none overlap, so a binary search finds what is
// in view. Where that is more than the pixels can show, each pixel is shaded by how busy it was, from
// running totals. A frame therefore costs the same for a thousand spans as for a million.

class TimelineRow {
  starts = [];
  ends = [];
  labels = [];
  tones = [];
  busyBefore = [0];

  constructor(name) {
    this.name = name;
  }

  add(start, end, label, tone) {
    this.starts.push(start);
    this.ends.push(end);
    this.labels.push(label);
    this.tones.push(tone);
    this.busyBefore.push(this.busyBefore.at(-1) + end - start);
  }

  firstEndingAfter(time) {
    let [low, high] = [0, this.ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.ends[middle] > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  busyUntil(time) {
    const index = this.firstEndingAfter(time);
    return this.busyBefore[index] + Math.max(0, time - (this.starts[index] ?? time));
  }
}

function packLane({ name, spans }, leastLength) {
  const MAX_ROWS = 16;
  const starts = new Float64Array(spans.length / 4);
  for (let i = 0, time = 0; i < starts.length; i++) starts[i] = time += spans[4 * i];
  const order = Array.from(starts.keys()).sort((a, b) => starts[a] - starts[b] || spans[4 * b + 1] - spans[4 * a + 1]);

  const rows = [new TimelineRow(name)];
  for (const i of order) {
    let row = rows.find((candidate) => !(candidate.ends.at(-1) > starts[i]));
    if (!row && rows.length < MAX_ROWS) rows.push((row = new TimelineRow("")));
    row ??= rows.at(-1); // deeper overlap is clipped into the last row
    const start = Math.max(starts[i], row.ends.at(-1) ?? 0);
    row.add(start, Math.max(start, starts[i] + Math.max(spans[4 * i + 1], leastLength)), spans[4 * i + 2], spans[4 * i + 3]);
  }
  return rows;
}

class Timeline {
  static ROW = 24;
  static AXIS = 22;
  static NAMES = 150;
  static COLOUR_OF_TONE = [null, "#a9b2bd", null, "#6fcf94", "#f0bd60", "#f28b8b"];

  constructor(figure) {
    const data = dataOf(figure);
    this.labels = data.labels;
    this.inNanoseconds = data.inNanoseconds;
    this.rows = data.lanes.flatMap((lane) => packLane(lane, data.inNanoseconds ? 0 : 0.9));
    this.end = this.rows.reduce((end, row) => Math.max(end, row.ends.at(-1) ?? 0), 1);
    this.canvas = element("canvas");
    this.status = element("p", { className: "muted" });
    figure.append(this.canvas, this.status);
    this.listen();
    this.describe(null);
    this.setView(0, this.end);
  }

  get plotWidth() {
    return Math.max(50, this.canvas.clientWidth - Timeline.NAMES - 8);
  }

  timeAt(x) {
    return this.from + ((x - Timeline.NAMES) / this.plotWidth) * this.length;
  }

  duration(time) {
    return withUnit(time, 1000, ["ns", "µs", "ms", "s"]);
  }

  setView(from, length) {
    this.length = Math.min(this.end, Math.max(length, 1));
    this.from = Math.min(Math.max(from, 0), this.end - this.length);
    this.draw();
  }

  listen() {
    const zoom = (event) => {
      event.preventDefault();
      const factor = Math.exp(event.deltaY * (event.deltaMode ? 0.1 : 0.003));
      const anchor = this.timeAt(event.offsetX);
      this.setView(anchor - (anchor - this.from) * factor, this.length * factor);
    };
    this.canvas.addEventListener("wheel", zoom, { passive: false });
    this.canvas.ondblclick = () => this.setView(0, this.end);
    this.canvas.onpointerleave = () => this.describe(null);
    this.canvas.onpointermove = (event) => {
      if (event.buttons) this.setView(this.from - (event.movementX / this.plotWidth) * this.length, this.length);
      else this.describe(this.rows[Math.floor((event.offsetY - Timeline.AXIS) / Timeline.ROW)], event.offsetX);
    };
    addEventListener("resize", () => this.draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(this.canvas.parentNode);
  }

  describe(row, x) {
    const index = row?.firstEndingAfter(this.timeAt(x - 1));
    if (!(row?.starts[index] <= this.timeAt(x + 1))) {
      this.status.textContent = "Scroll to zoom, drag to move, double-click to see it all.";
      return;
    }
    const when = `: ${this.duration(row.ends[index] - row.starts[index])} at ${this.duration(row.starts[index])}`;
    this.status.textContent = this.labels[row.labels[index]] + (this.inNanoseconds ? when : "");
  }

  draw() {
    const height = Timeline.AXIS + this.rows.length * Timeline.ROW + 4;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const ink = getComputedStyle(this.status).color;
    if (this.inNanoseconds) this.drawAxis(pen, ink, height);
    this.rows.forEach((row, index) => {
      const top = Timeline.AXIS + index * Timeline.ROW;
      pen.fillStyle = ink;
      this.drawText(pen, row.name, 4, top, Timeline.NAMES - 8);
      const first = row.firstEndingAfter(this.from - 1);
      const last = row.firstEndingAfter(this.from + this.length);
      if (last - first > 2 * this.plotWidth) this.drawDensity(pen, row, top);
      else this.drawSpans(pen, row, top, first, Math.min(last, row.ends.length - 1));
    });
  }

  drawAxis(pen, ink, height) {
    const rough = this.length / 7;
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = decade * [1, 2, 5, 10].find((multiple) => multiple * decade >= rough);
    const first = Math.ceil(this.from / step) * step;
    pen.fillStyle = ink;
    for (let tick = 0; first + tick * step < this.from + this.length; tick++) {
      const x = Timeline.NAMES + ((first + tick * step - this.from) / this.length) * this.plotWidth;
      pen.globalAlpha = 0.25;
      pen.fillRect(x, 4, 1, height);
      pen.globalAlpha = 1;
      pen.fillText(tick && first ? `+${this.duration(tick * step)}` : this.duration(first + tick * step), x + 4, 11);
    }
  }

  colourOfSpan(row, index) {
    return Timeline.COLOUR_OF_TONE[row.tones[index]] ?? colourOf(this.inNanoseconds ? row.labels[index] : 0);
  }

  drawSpans(pen, row, top, first, last) {
    const xOf = (time) => Timeline.NAMES + Math.min(1, Math.max(0, (time - this.from) / this.length)) * this.plotWidth;
    for (let index = first; index <= last && row.starts[index] <= this.from + this.length; index++) {
      const left = xOf(row.starts[index]);
      const width = xOf(row.ends[index]) - left;
      pen.fillStyle = this.colourOfSpan(row, index);
      pen.fillRect(left, top + 2, Math.max(1, width > 4 ? width - 1 : width), Timeline.ROW - 4);
      pen.fillStyle = "#10141a";
      if (width > 24) this.drawText(pen, this.labels[row.labels[index]], left + 3, top, width - 6);
    }
  }

  drawDensity(pen, row, top) {
    const perPixel = this.length / this.plotWidth;
    for (let x = 0; x < this.plotWidth; x++) {
      const time = this.from + x * perPixel;
      const busy = (row.busyUntil(time + perPixel) - row.busyUntil(time)) / perPixel;
      if (busy <= 0) continue;
      const height = Math.max(2, busy * (Timeline.ROW - 4));
      pen.fillStyle = this.colourOfSpan(row, row.firstEndingAfter(time));
      pen.fillRect(Timeline.NAMES + x, top + Timeline.ROW - 2 - height, 1, height);
    }
  }

  drawText(pen, text, left, top, width) {
    pen.save();
    pen.beginPath();
    pen.rect(left, top, width, Timeline.ROW);
    pen.clip();
    pen.fillText(text, left, top + Timeline.ROW / 2);
    pen.restore();
  }
}

for (const figure of document.querySelectorAll("figure.timeline")) figure.timeline = new Timeline(figure);
