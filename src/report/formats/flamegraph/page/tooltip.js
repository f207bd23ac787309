// Says what a box is, at the mouse or at the box that a finger or a key has picked.
'use strict';
/* exported Tooltip */
/* global ui, make, placeOf */

const TOOLTIP_GAP = 14;

class Tooltip {
  constructor(view, graph) {
    Object.assign(this, { view, graph, mouse: null, pinned: null, box: null });
    ui.graph.addEventListener('pointermove', ({ pointerType, x, y }) => {
      if (pointerType === 'touch') return;
      Object.assign(this, { mouse: { x, y }, pinned: null });
      this.update();
    });
    ui.graph.addEventListener('pointerleave', () => {
      this.mouse = null;
      this.update();
    });
    ui.graph.addEventListener('focusout', ({ relatedTarget }) => {
      if (relatedTarget && !graph.boxOf(relatedTarget)) this.pin(null);
    });
    for (const each of [ui.pane, window]) each.addEventListener('scroll', () => this.update());
  }

  pin(element) {
    Object.assign(this, { pinned: element, mouse: null });
    this.update();
  }

  describe(box) {
    const { view } = this;
    const own = view.tree.inverted ? '' : `; self ${view.share(view.tree.selfOf(box))}`;
    const lines = [['name', this.graph.nameOf(box)], ['time', view.share(box.total) + own]];
    if (box.method) {
      const { func, line } = view.tree.hottestFrame(box);
      lines.push(['time', func.note], ['place', placeOf(func, line || func.line)]);
      lines.push(['place', view.categoryOf(box.method).name]);
    }
    return lines.filter(([, text]) => text)
      .map(([className, text]) => make('div', { className }, text));
  }

  // Where the tooltip points and what is there, unless that has scrolled out of sight.
  target() {
    if (this.mouse) {
      return { ...this.mouse, element: document.elementFromPoint(this.mouse.x, this.mouse.y) };
    }
    if (!this.pinned?.isConnected) return {};
    const { left, top, bottom } = this.pinned.getBoundingClientRect();
    const pane = ui.pane.getBoundingClientRect();
    const isInSight = bottom > pane.top && top < pane.bottom;
    return isInSight ? { x: left, y: (top + bottom) / 2, element: this.pinned } : {};
  }

  update() {
    const { x, y, element } = this.target();
    const box = this.graph.boxOf(element);
    ui.tooltip.hidden = !box;
    if (!box) return;
    if (box !== this.box) ui.tooltip.replaceChildren(...this.describe(box));
    this.box = box;
    const { style, offsetWidth: width, offsetHeight: height } = ui.tooltip;
    const below = y + TOOLTIP_GAP + height <= window.innerHeight;
    style.left = `${Math.max(0, Math.min(x + TOOLTIP_GAP, window.innerWidth - width))}px`;
    style.top = `${below ? y + TOOLTIP_GAP : Math.max(0, y - TOOLTIP_GAP - height)}px`;
  }
}
