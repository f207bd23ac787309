// Draws the flame graph's boxes, and moves among them by key.
'use strict';
/* exported Graph */
/* global ui, make, shorterNames */

const NARROWEST_BOX = 1; // in pixels
const NARROWEST_LABEL = 24;
const ROW_HEIGHT = 18; // as in page.css, like the font
const FONT = '12px system-ui, sans-serif';
const TEXT_INDENT = 4;
// Past this many boxes, only the rows near the window are drawn.
const MOST_ELEMENTS = 6000;
const SPARE_ROWS = 8;

class Graph {
  constructor(view) {
    Object.assign(this, { view, rows: [], drawn: new Map(), places: new WeakMap() });
    this.ruler = Object.assign(make('canvas').getContext('2d'), { font: FONT });
    ui.pane.addEventListener('scroll', () => this.drawRows());
    new window.ResizeObserver(() => this.rows.length && this.update()).observe(ui.graph);
  }

  // The box that an element shows, if it shows one.
  boxOf(element) {
    return this.places.get(element)?.box;
  }

  nameOf(box) {
    return box.method?.name ?? `all (${this.view.amount(box.total)})`;
  }

  update() {
    const { view } = this;
    this.width = Math.max(ui.graph.clientWidth, 1);
    if (view.isStale('graph', view.focus, this.width)) {
      const focused = this.boxOf(document.activeElement);
      this.rows = view.tree.layOut(view.focus, NARROWEST_BOX / this.width);
      this.isVast = this.rows.reduce((sum, row) => sum + row.length, 0) > MOST_ELEMENTS;
      this.drawn.clear();
      ui.graph.replaceChildren();
      ui.graph.style.setProperty('--rows', this.rows.length);
      this.drawRows();
      if (focused) this.elementOf(focused)?.focus({ preventScroll: true });
    } else {
      for (const element of ui.graph.children) this.mark(element);
    }
  }

  drawRows() {
    const { scrollTop, clientHeight } = ui.pane;
    const first = this.isVast ? Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS : 0;
    const last = this.isVast ? first + clientHeight / ROW_HEIGHT + 2 * SPARE_ROWS : Infinity;
    for (const [depth, elements] of this.drawn) {
      if ((depth >= first && depth <= last) || elements.includes(document.activeElement)) continue;
      for (const element of elements) element.remove();
      this.drawn.delete(depth);
    }
    for (let depth = Math.max(first, 0); depth <= last && depth < this.rows.length; depth++) {
      this.drawRow(depth);
    }
  }

  drawRow(depth) {
    if (this.drawn.has(depth)) return;
    this.drawn.set(depth, this.rows[depth].map((place) => this.drawBox(place)));
    ui.graph.append(...this.drawn.get(depth));
  }

  labelOf(box, room) {
    const name = this.nameOf(box);
    const fits = (text) => this.ruler.measureText(text).width <= room;
    if (!box.method || fits(name)) return name;
    const shorter = shorterNames(name);
    return shorter.find(fits) ?? shorter.at(-1);
  }

  drawBox(place) {
    const { box, left, width } = place;
    const element = make('div', { className: 'frame' });
    const { style } = element;
    if (width * this.width >= NARROWEST_LABEL) {
      element.textContent = this.labelOf(box, width * this.width - TEXT_INDENT);
      this.makeReachable(element, box);
    }
    if (box.depth < this.view.focus.depth) element.classList.add('above');
    style.left = `${100 * left}%`;
    style.width = `${100 * width}%`;
    style.setProperty('--depth', box.depth);
    if (box.method) style.setProperty('--colour', this.view.categoryOf(box.method).colour);
    this.places.set(element, place);
    this.mark(element);
    return element;
  }

  // Tab stops at one box, and the arrows go on from there.
  makeReachable(element, box) {
    element.tabIndex = box === this.view.focus ? 0 : -1;
    element.setAttribute('role', 'button');
    element.setAttribute('aria-label', this.nameOf(box));
  }

  mark(element) {
    const { method } = this.boxOf(element);
    const { matches, method: chosen } = this.view;
    element.classList.toggle('match', matches.has(method));
    element.classList.toggle('chosen', Boolean(method) && method.name === chosen?.name);
  }

  elementOf(box) {
    const index = this.rows[box.depth]?.findIndex((place) => place.box === box) ?? -1;
    if (index < 0) return null;
    this.drawRow(box.depth);
    const element = this.drawn.get(box.depth)[index];
    this.makeReachable(element, box);
    return element;
  }

  // Brings a box that has just been zoomed to near the top.
  reveal(box) {
    ui.pane.scrollTop = Math.max(0, box.depth - 3) * ROW_HEIGHT;
    this.drawRows();
  }

  // The caller, the widest callee, or the next box along the row.
  neighbour(box, key) {
    const row = this.rows[box.depth].map((place) => place.box);
    if (key === 'ArrowLeft') return row[row.indexOf(box) - 1];
    if (key === 'ArrowRight') return row[row.indexOf(box) + 1];
    if (key === 'ArrowUp') return box.parent;
    const below = (this.rows[box.depth + 1] ?? []).map((place) => place.box);
    return below.filter(({ parent }) => parent === box).sort((a, b) => b.total - a.total)[0];
  }

  // Gives the element that has the focus afterwards.
  move(from, key) {
    const box = this.boxOf(from);
    const element = this.elementOf(box ? this.neighbour(box, key) ?? box : this.view.focus);
    element?.focus({ preventScroll: true });
    element?.scrollIntoView({ block: 'nearest' });
    return element;
  }
}
