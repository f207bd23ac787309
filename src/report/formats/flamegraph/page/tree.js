// The boxes of the flame graph, and their places. Nothing here touches the page.
'use strict';
/* exported BoxTree, digestOf */
/* global addTo */

// Short, and the same for a name in every profile (FNV-1a), so that an address can hold a zoom.
function digestOf(name) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

// One or more calls of a method. An origin is the call whose time a member brings with it: the
// member itself, or in an inverted tree the innermost call, from which the way led up to here.
class Box {
  constructor(parent, method) {
    Object.assign(this, { parent, method, total: 0, members: [], origins: [], children: null });
    this.depth = parent ? parent.depth + 1 : 0;
  }

  // From the root to this box.
  get lineage() {
    const boxes = [];
    for (let box = this; box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }
}

// Children are made when first asked for, since a whole inverted tree is vast.
class BoxTree {
  // With a `merged` method, the tree starts at that: all its calls are one box.
  constructor(calls, inverted, merged) {
    Object.assign(this, { calls, inverted, merged });
    this.weights = inverted && !merged ? calls.self : calls.total;
    this.root = new Box(null, null);
    this.root.total = calls.total[0];
    this.root.members = this.root.origins = [0];
    if (!inverted && !merged) return;
    const starts = merged ? calls.outermostCallsOf(merged) : this.callsWithSelf();
    this.root.children = this.group(this.root, (add) => starts.forEach((call) => add(call, call)));
    if (!merged) return;
    this.root.origins = starts;
    this.root.total = this.root.children[0]?.total ?? 0;
  }

  callsWithSelf() {
    return [...Array(this.calls.count).keys()].filter((call) => call && this.calls.self[call]);
  }

  // In order of name, or widest first if the tree is inverted.
  group(parent, list) {
    const boxes = new Map();
    list((call, origin) => {
      const method = this.calls.method[call];
      if (!boxes.has(method)) boxes.set(method, new Box(parent, method));
      const box = boxes.get(method);
      box.members.push(call);
      box.origins.push(origin);
      box.total += this.weights[origin];
    });
    const byName = (a, b) => (a.method.name > b.method.name) - (a.method.name < b.method.name);
    return [...boxes.values()].sort((a, b) => (this.inverted && b.total - a.total) || byName(a, b));
  }

  childrenOf(box) {
    const { parent, firstChild, nextSibling } = this.calls;
    box.children ??= this.group(box, (add) => box.members.forEach((member, i) => {
      if (this.inverted && parent[member]) add(parent[member], box.origins[i]);
      if (this.inverted) return;
      for (let call = firstChild[member]; call; call = nextSibling[call]) add(call, call);
    }));
    return box.children;
  }

  selfOf(box) {
    return box.members.reduce((sum, call) => sum + this.calls.self[call], 0);
  }

  // For each call, whether its self time is part of the box.
  coveredBy(box) {
    const origins = new Uint8Array(this.calls.count);
    for (const call of box.origins) origins[call] = 1;
    const isWhole = this.weights === this.calls.total || box === this.root;
    return isWhole ? this.calls.within((call) => origins[call]) : origins;
  }

  // The time of the stacks through a box that have one of the methods anywhere.
  timeWith(box, methods) {
    const { calls } = this;
    const covered = this.coveredBy(box);
    const matched = calls.within((call) => methods.has(calls.method[call]));
    return covered.reduce((sum, is, call) => sum + (is && matched[call] ? calls.self[call] : 0), 0);
  }

  // The function and the line that most of a box's calls went through.
  hottestFrame(box) {
    const { profile, ofStack, stackTotals } = this.calls;
    const members = new Set(box.members);
    const times = new Map();
    const frames = new Map();
    for (let stack = 1; stack < profile.stackCount; stack++) {
      if (!stackTotals[stack] || !members.has(ofStack[stack]) || !this.calls.shows(stack)) continue;
      const frame = { func: profile.funcOf(stack), line: profile.lineOf(stack) };
      const key = `${frame.func.file}:${frame.line}`;
      frames.set(key, frame);
      addTo(times, key, stackTotals[stack]);
    }
    return frames.get([...times].reduce((best, each) => (each[1] > best[1] ? each : best))[0]);
  }

  // The way to a box, with the hidden frames of its costliest stack, so that it outlasts a change
  // of what is hidden.
  pathTo(box) {
    const { profile, ofStack, weights } = this.calls;
    const covered = this.coveredBy(box);
    let heaviest = 0;
    for (let stack = 1; stack < profile.stackCount; stack++) {
      if (covered[ofStack[stack]] && weights[stack] > weights[heaviest]) heaviest = stack;
    }
    let stacks = [];
    for (let stack = heaviest; stack; stack = profile.callerOf(stack)) stacks.push(stack);
    if (this.merged) {
      const start = stacks.findLastIndex((stack) => profile.funcOf(stack).method === this.merged);
      stacks = this.inverted ? stacks.slice(start) : stacks.slice(0, start + 1);
    }
    if (!this.inverted) stacks.reverse();
    const path = [];
    for (let depth = 0; depth < box.depth && path.length < stacks.length;) {
      const stack = stacks[path.length];
      depth += this.calls.shows(stack);
      path.push(digestOf(profile.funcOf(stack).name));
    }
    return path;
  }

  // The deepest box on a path. With `skips`, a step that is not there is taken to be hidden.
  follow(path, skips) {
    let box = this.root;
    for (const step of path) {
      const named = this.childrenOf(box).filter(({ method }) => digestOf(method.name) === step);
      if (named.length === 0 && !skips) break;
      box = named.sort((a, b) => b.total - a.total)[0] ?? box;
    }
    return box;
  }

  // The widest box of any of the methods, if there is one.
  widest(methods) {
    const pending = [this.root];
    let best = null;
    for (const box of pending) {
      if (box.total <= (best?.total ?? 0)) continue;
      if (methods.has(box.method)) best = box;
      else for (const child of this.childrenOf(box)) pending.push(child);
    }
    return best;
  }

  // By depth, the boxes above `focus` and those under it that have at least `narrowest` of its
  // width. `left` and `width` are shares of that too.
  layOut(focus, narrowest) {
    if (focus.total === 0) return [];
    const rows = focus.lineage.map((box) => [{ box, left: 0, width: 1 }]);
    while (rows.at(-1).length > 0) {
      const row = [];
      for (const above of rows.at(-1)) {
        let { left } = above;
        for (const box of this.childrenOf(above.box)) {
          const width = box.total / focus.total;
          if (width >= narrowest) row.push({ box, left, width });
          left += width;
        }
      }
      rows.push(row);
    }
    return rows.slice(0, -1);
  }
}
