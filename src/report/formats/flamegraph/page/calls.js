// The chosen samples as one tree of calls, and each method's totals in it.
'use strict';
/* exported Calls, addTo */

function addTo(map, key, amount) {
  map.set(key, (map.get(key) ?? 0) + amount);
}

// A call is an index into the arrays. Call 0 is the root, and a parent comes before its children.
// Calls of one method from one call are merged, whatever their lines.
class Calls {
  // A frame of a `hidden` category is skipped, and its own time goes to its caller.
  constructor(profile, weights, hidden) {
    const size = Math.max(profile.stackCount, 1);
    Object.assign(this, { profile, weights, count: 1, method: [null] });
    this.parent = new Int32Array(size);
    this.firstChild = new Int32Array(size);
    this.nextSibling = new Int32Array(size);
    this.self = new Float64Array(size);
    this.total = new Float64Array(size);
    this.ofStack = new Int32Array(size);
    this.stackTotals = weights.slice();
    for (let stack = size - 1; stack > 0; stack--) {
      this.stackTotals[profile.callerOf(stack)] += this.stackTotals[stack];
    }
    this.mergeStacks(hidden);
    this.total.set(this.self);
    for (let call = this.count - 1; call > 0; call--) {
      this.total[this.parent[call]] += this.total[call];
    }
  }

  mergeStacks(hidden) {
    const { profile } = this;
    const { categories } = profile.about;
    const known = new Map();
    const hiders = new Int8Array(profile.stackCount).fill(-1); // the category that hid a frame
    for (let stack = 1; stack < profile.stackCount; stack++) {
      if (!this.stackTotals[stack]) continue;
      const { method, category } = profile.funcOf(stack);
      const caller = profile.callerOf(stack);
      // The C that a hidden gem calls would otherwise seem to be called by the application.
      const hider = hiders[caller];
      const goesWithCaller =
        categories[hider]?.isLibrary && categories[category].isLibrary && hider < category;
      if (goesWithCaller || hidden.has(category)) hiders[stack] = goesWithCaller ? hider : category;

      let call = this.ofStack[caller];
      if (hiders[stack] < 0) {
        const key = call * profile.methods.length + method.index;
        call = known.get(key) ?? this.add(call, method);
        known.set(key, call);
      }
      this.ofStack[stack] = call;
      this.self[call] += this.weights[stack];
    }
  }

  add(parent, method) {
    const call = this.count++;
    this.method.push(method);
    this.parent[call] = parent;
    this.nextSibling[call] = this.firstChild[parent];
    this.firstChild[parent] = call;
    return call;
  }

  // Whether a stack's innermost frame is in the tree.
  shows(stack) {
    return this.ofStack[stack] !== this.ofStack[this.profile.callerOf(stack)];
  }

  // Sums the calls by a key, counting recursion once. A call whose key is null is left out.
  tally(keyOf) {
    const rows = new Map();
    const path = [];
    for (let call = this.firstChild[0]; call;) {
      const key = keyOf(call);
      if (key && !rows.has(key)) rows.set(key, { method: key, self: 0, total: 0, entered: 0 });
      const row = rows.get(key);
      if (row) row.self += this.self[call];
      if (row && row.entered++ === 0) row.total += this.total[call];
      path.push(row);
      let next = this.firstChild[call];
      for (; call && !next; call = this.parent[call]) {
        const left = path.pop();
        if (left) left.entered--;
        next = this.nextSibling[call];
      }
      call = next;
    }
    return [...rows.values()];
  }

  get methods() {
    this.tallied ??= this.tally((call) => this.method[call]);
    return this.tallied;
  }

  // The method's own cost, split by who called it.
  callersOf(method) {
    return this.tally((call) => (this.method[call] === method ? this.methodAbove(call) : null));
  }

  calleesOf(method) {
    return this.tally((call) => (this.methodAbove(call) === method ? this.method[call] : null));
  }

  methodAbove(call) {
    return this.method[this.parent[call]];
  }

  // For each call, whether it or any above it passes a test.
  within(test) {
    const flags = new Uint8Array(this.count);
    for (let call = 0; call < this.count; call++) {
      flags[call] = (call > 0 && flags[this.parent[call]]) || test(call);
    }
    return flags;
  }

  outermostCallsOf(method) {
    const inside = this.within((call) => this.method[call] === method);
    return [...inside.keys()].filter((call) => inside[call] && !inside[this.parent[call]]);
  }
}
