// The data that html.c writes, and choosing samples from it. Nothing here touches the page.
'use strict';
/* exported Profile */

const [STACK, THREAD, LABEL, QUERY, IS_IDLE, FIRST_VALUE] = Array(6).keys();

// Row 0 of `funcs`, `stacks`, `labels` and `queries` stands for none.
//   funcs:  [name, index into files, line, index into about.categories, an optional note]
//   stacks: caller, func and line, flat; a caller comes before its callees
//   totals: the columns above and then a value for each of about.measures, flat
// Times are in nanoseconds.
class Profile {
  constructor({ about, funcs, files, stacks, totals, labels, queries }) {
    Object.assign(this, { about, stacks, totals, labels, queries });
    this.stackCount = stacks.length / 3;
    this.width = FIRST_VALUE + about.measures.length;

    // Functions with one name and category, such as two blocks of a method, are one method.
    this.methods = [];
    const known = about.categories.map(() => new Map());
    this.funcs = funcs.map(([name, file, line, category, note]) => {
      const func = { name, file: files[file], line, category, note, method: null };
      func.method = known[category].get(name);
      if (!func.method) {
        func.method = { name, category, index: this.methods.length, funcs: [] };
        known[category].set(name, func.method);
        this.methods.push(func.method);
      }
      func.method.funcs.push(func);
      return func;
    });
  }

  callerOf(stack) {
    return this.stacks[3 * stack];
  }

  funcOf(stack) {
    return this.funcs[this.stacks[3 * stack + 1]];
  }

  lineOf(stack) {
    return this.stacks[3 * stack + 2];
  }

  // The self cost of each stack, and the sums that go with it. `label` and `query` are indexes, or
  // null for any. The sums by label are of every label, so that the next can be chosen from them.
  weigh({ measure, threads, label, query, showsIdle }) {
    const { totals, width } = this;
    const sums = {
      stacks: new Float64Array(this.stackCount),
      labels: new Float64Array(this.labels.length),
      queries: new Float64Array(this.queries.length),
      idle: 0,
    };
    for (let at = 0; at < totals.length; at += width) {
      const value = totals[at + FIRST_VALUE + measure];
      if (!value || !threads.has(totals[at + THREAD])) continue;
      const hasLabel = label === null || totals[at + LABEL] === label;
      const hasQuery = query === null || totals[at + QUERY] === query;
      if (totals[at + IS_IDLE] && hasLabel && hasQuery) sums.idle += value;
      if (totals[at + IS_IDLE] && !showsIdle) continue;
      if (hasQuery) sums.labels[totals[at + LABEL]] += value;
      if (hasLabel) sums.queries[totals[at + QUERY]] += value;
      if (hasLabel && hasQuery) sums.stacks[totals[at + STACK]] += value;
    }
    return sums;
  }

  weighThreads(measure) {
    const sums = new Float64Array(this.about.threads.length);
    for (let at = 0; at < this.totals.length; at += this.width) {
      sums[this.totals[at + THREAD]] += this.totals[at + FIRST_VALUE + measure];
    }
    return sums;
  }

  // Whether anything but idle threads was sampled.
  get hasWork() {
    for (let at = 0; at < this.totals.length; at += this.width) {
      if (!this.totals[at + IS_IDLE] && this.totals[at + FIRST_VALUE]) return true;
    }
    return false;
  }
}
