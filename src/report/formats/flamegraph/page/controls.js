// The menus, the search field and the legend.
'use strict';
/* exported Controls */
/* global ui, make */

class Controls {
  constructor(view, choices) {
    Object.assign(this, { view, choices, ticks: new Map() });
    for (const { name, key } of view.profile.about.measures) ui.measure.add(new Option(name, key));
    for (const { name, key } of view.threadGroups) ui.thread.add(new Option(name, key));
    this.absentThread = new Option('A thread that is not in this profile');
    this.listCategories();

    const on = (control, changes) =>
      control.addEventListener('change', () => choices.change(changes(control)));
    on(ui.measure, ({ value }) => ({ measure: value }));
    on(ui.thread, ({ value }) => ({ thread: value }));
    on(ui.idle, ({ checked }) => ({ idle: checked ? '1' : '' }));
    on(ui.invert, ({ checked }) => ({ invert: checked ? '1' : '', zoom: '' }));
    ui.reset.addEventListener('click', () => choices.change({ zoom: '', merge: '' }));
    // One search is one step back, however many keys it took.
    ui.search.addEventListener('input', () => {
      const { value } = ui.search;
      choices.change({ search: value }, Boolean(value && choices.values.search));
    });
  }

  listCategories() {
    const { about, funcs } = this.view.profile;
    const used = new Set(funcs.slice(1).map((func) => about.categories[func.category]));
    for (const category of about.categories.filter((each) => used.has(each))) {
      const label = make('label', {}, category.name);
      label.style.background = category.colour;
      ui.legend.append(label);
      if (about.comparison) continue;
      const tick = make('input', { type: 'checkbox', autocomplete: 'off' });
      tick.addEventListener('change', () => {
        const hidden = [...this.ticks].filter(([, each]) => !each.checked).map(([name]) => name);
        this.choices.change({ hide: hidden.join(',') });
      });
      label.title = 'Untick to fold these frames into their callers';
      label.prepend(tick);
      this.ticks.set(category.name, tick);
    }
  }

  // What narrows the graph and has no control of its own, each with a way to undo it.
  drawFilters() {
    const { chosen, tree } = this.view;
    const filters = [
      ['label', 'Request', chosen.label], ['query', 'Query', chosen.query],
      ['merge', 'Method', tree.merged?.name],
    ];
    ui.filters.replaceChildren(...filters.filter(([, , name]) => name).map(([key, kind, name]) => {
      const button = make('button', { type: 'button', title: name }, `✕ ${kind}: ${name}`);
      button.addEventListener('click', () => this.choices.change({ [key]: '' }));
      return button;
    }));
  }

  describeMatches() {
    const { view } = this;
    const { tree, focus, matches, badPattern } = view;
    ui.search.setAttribute('aria-invalid', Boolean(badPattern));
    if (badPattern) return `Bad pattern: ${badPattern}`;
    // From the stacks, not the boxes: recursion counts once, and what is too narrow to see counts.
    if (!view.chosen.search) return '';
    return `Matched ${view.share(tree.timeWith(focus, matches), focus.total)}`;
  }

  update() {
    const { view } = this;
    const { chosen, sums } = view;
    ui.measure.selectedIndex = view.measure;
    if (view.threadGroup) this.absentThread.remove();
    else ui.thread.add(Object.assign(this.absentThread, { value: chosen.thread }));
    ui.thread.value = chosen.thread;
    ui.invert.checked = Boolean(chosen.invert);
    ui.idle.checked = Boolean(chosen.idle);
    ui.idle.parentElement.hidden = !view.mayHideIdle || sums.idle === 0;
    ui.idleness.textContent = `Idle threads (${view.amount(sums.idle)})`;
    for (const [name, tick] of this.ticks) tick.checked = !chosen.hide.split(',').includes(name);
    if (ui.search.value !== chosen.search) ui.search.value = chosen.search;
    ui.matched.value = this.describeMatches();
    ui.reset.disabled = view.focus === view.tree.root && !view.tree.merged;
    ui.empty.hidden = view.focus.total > 0;
    this.drawFilters();
  }
}
