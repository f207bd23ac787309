// The chart of what threads did over time, and picking a time on it.
'use strict';
/* exported Chart */
/* global ui, make, clockOf */

// From the bottom up.
const STATES = [
  ['cpu', 'on a CPU'], ['gvl_wait', 'waiting for the GVL'], ['io', 'in I/O'], ['lock', 'on a lock'],
  ['wait', 'in another wait'],
];

class Chart {
  // `onPick` is given the two ends of a time.
  constructor(onPick) {
    let dragFrom = null;
    ui.chart.addEventListener('pointerdown', (event) => {
      if (!this.overview) return;
      ui.chart.setPointerCapture(event.pointerId);
      dragFrom = this.timeAt(event);
    });
    ui.chart.addEventListener('pointermove', (event) => {
      if (dragFrom !== null) this.place(ui.selection, ...this.between(dragFrom, event));
    });
    ui.chart.addEventListener('pointerup', (event) => {
      if (dragFrom !== null) onPick(...this.between(dragFrom, event));
      dragFrom = null;
    });
    ui.chart.addEventListener('pointercancel', () => {
      dragFrom = null;
      this.select(this.selected);
    });
  }

  timeAt({ clientX }) {
    const { from, to } = this.overview;
    const { left, width } = ui.chart.getBoundingClientRect();
    return from + Math.min(1, Math.max(0, (clientX - left) / width)) * (to - from);
  }

  // A click, or a drag that is shorter than a bar, picks that bar.
  between(time, event) {
    const { from, steps: { seconds } } = this.overview;
    const ends = [time, this.timeAt(event)].sort((a, b) => a - b);
    const start = from + Math.floor((ends[0] - from) / seconds) * seconds;
    return ends[1] - ends[0] < seconds ? [start, start + seconds] : ends;
  }

  place(element, start, end) {
    const { from, to } = this.overview;
    element.hidden = false;
    element.style.left = `${(100 * (start - from)) / (to - from || 1)}%`;
    element.style.width = `${(100 * (end - start)) / (to - from || 1)}%`;
    return element;
  }

  select(range) {
    this.selected = range;
    if (range && this.overview) this.place(ui.selection, range.from, range.to);
    else ui.selection.hidden = true;
  }

  draw(overview) {
    this.overview = overview;
    const { from, to, steps } = overview;
    const states = STATES.filter(([key]) => steps[`${key}_ms`]);
    const tops = steps.cpu_ms.map(() => 0);
    const layers = states.map(([key]) =>
      steps[`${key}_ms`].map((ms, index) => (tops[index] += ms / 1000 / steps.seconds)));
    const peak = Math.max(1, ...tops);
    const painted = (tag, key) => {
      const element = make(tag, { className: tag === 'span' ? 'key' : key });
      element.style.background = `var(--${key})`;
      return element;
    };
    const bars = layers.map((heights, layer) => heights.map((height, index) => {
      const bar = painted('div', states[layer][0]);
      bar.style.height = `${(100 * height) / peak}%`;
      return this.place(bar, from + index * steps.seconds, from + (index + 1) * steps.seconds);
    }));
    ui.bars.replaceChildren(...bars.reverse().flat());
    ui.keys.replaceChildren(...states.flatMap(([key, name]) => [painted('span', key), name]),
      `; up to ${peak.toFixed(1)} threads. Drag to pick a time.`);
    ui.start.textContent = clockOf(from);
    ui.end.textContent = clockOf(to);
  }
}
