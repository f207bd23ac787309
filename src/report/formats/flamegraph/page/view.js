// All that follows from the profile and the choices. Only what a change affects is redone.
'use strict';
/* exported View */
/* global Calls, BoxTree, formatAmount, formatPercent, threadGroups */

const WALL = 0;

// Ruby's names are full of `?`, `[]` and `+`, so only /text between slashes/ is a pattern.
function matcherOf(search) {
  const [, source] = search.match(/^\/(.+)\/$/) ?? [];
  const pattern = source && new RegExp(source, 'i');
  const lower = search.toLowerCase();
  return (text) => (pattern ? pattern.test(text) : text.toLowerCase().includes(lower));
}

class View {
  constructor(profile) {
    this.profile = profile;
    this.threadGroups = threadGroups(profile);
    this.inputs = new Map();
  }

  // Whether a step has other inputs than it had last time.
  isStale(step, ...inputs) {
    const last = this.inputs.get(step);
    this.inputs.set(step, inputs);
    return !last || inputs.some((input, i) => input !== last[i]);
  }

  update(chosen) {
    const { measure, thread, label, query, idle, hide, invert, merge, zoom, search } = chosen;
    this.chosen = chosen;
    if (this.isStale('samples', measure, thread, label, query, idle)) this.weigh();
    if (this.isStale('calls', this.sums, hide)) {
      const names = hide.split(',');
      const { categories } = this.profile.about;
      this.hidden = new Set(names.map((name) => categories.findIndex((it) => it.name === name)));
      this.hidden.delete(-1);
      this.calls = new Calls(this.profile, this.sums.stacks, this.hidden);
    }
    this.method = this.methodOf(chosen.method);
    if (this.isStale('tree', this.calls, invert, merge)) {
      this.tree = new BoxTree(this.calls, Boolean(invert), this.methodOf(merge));
    }
    if (this.isStale('zoom', this.tree, zoom)) {
      this.focus = this.tree.follow(zoom ? zoom.split('.') : [], this.hidden.size > 0);
    }
    if (this.isStale('search', search)) this.find(search);
  }

  weigh() {
    const { chosen, profile } = this;
    const { about } = profile;
    const named = about.measures.findIndex(({ key }) => key === chosen.measure);
    const indexOf = (rows, name) => (name ? rows.findIndex((row) => row.name === name) : null);
    this.measure = named < 0 ? about.measure : named;
    this.mayHideIdle = this.measure === WALL;
    this.threadGroup = this.threadGroups.find(({ key }) => key === chosen.thread);
    this.sums = profile.weigh({
      measure: this.measure,
      threads: new Set(this.threadGroup?.threads),
      label: indexOf(profile.labels, chosen.label),
      query: indexOf(profile.queries, chosen.query),
      showsIdle: Boolean(chosen.idle) || !this.mayHideIdle,
    });
  }

  find(search) {
    this.matches = new Set();
    this.badPattern = '';
    try {
      this.isMatch = matcherOf(search);
    } catch (error) {
      this.isMatch = () => false;
      this.badPattern = error.message.split(': ').at(-1);
    }
    for (const func of search ? this.profile.funcs : []) {
      if (this.isMatch(func.name) || this.isMatch(func.file)) this.matches.add(func.method);
    }
  }

  // How a choice names a method.
  keyOf(method) {
    return `${method.category}:${method.name}`;
  }

  methodOf(key) {
    return (key && this.profile.methods.find((method) => this.keyOf(method) === key)) || null;
  }

  categoryOf(method) {
    return this.profile.about.categories[method.category];
  }

  amount(amount) {
    return formatAmount(amount, this.profile.about.measures[this.measure].unit);
  }

  share(amount, whole = this.calls.total[0]) {
    return `${this.amount(amount)}, ${formatPercent(amount, whole)}`;
  }
}
