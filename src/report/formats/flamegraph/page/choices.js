// What the user has chosen. It is kept in the address, so that Back and reloading keep it. A
// flame graph inside the daemon's page has no address, and that page keeps its choices for it.
'use strict';
/* exported Choices */

class Choices {
  // `defaults` has a string for each choice. `onChange` is called once the first are known, too.
  constructor(defaults, onChange) {
    Object.assign(this, { defaults, onChange, values: { ...defaults } });
    this.isHosted = window.location.href === 'about:srcdoc';
  }

  start() {
    if (this.isHosted) {
      window.addEventListener('message', ({ source, data }) => {
        if (source === window.parent && 'choices' in data) this.restore(data.choices);
      });
      window.parent.postMessage({ ready: true }, '*');
      return;
    }
    window.addEventListener('popstate', () => this.restore(window.location.hash.slice(1)));
    this.restore(window.location.hash.slice(1));
  }

  restore(text) {
    const given = new window.URLSearchParams(text);
    for (const key of Object.keys(this.values)) {
      this.values[key] = given.get(key) ?? this.defaults[key];
    }
    this.onChange();
  }

  // Unless it `replaces` the last, a change is a step that Back undoes.
  change(changes, replaces = false) {
    if (Object.entries(changes).every(([key, value]) => this.values[key] === value)) return;
    Object.assign(this.values, changes);
    const own = Object.entries(this.values).filter(([key, value]) => value !== this.defaults[key]);
    const choices = `${new window.URLSearchParams(own)}`;
    this.onChange();
    if (this.isHosted) window.parent.postMessage({ choices, replaces }, '*');
    else window.history[replaces ? 'replaceState' : 'pushState'](null, '', `#${choices}`);
  }
}
