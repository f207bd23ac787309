// The tables beside the graph: methods with their callers and callees, requests and queries.
'use strict';
/* exported Panel */
/* global ui, make, drawTable, formatPercent, formatTime, placeOf */

const PATH_PARTS = 3;

// Lets a line end after a namespace or a class, and not in the middle of one.
const breakable = (name) => name.split(/(?<=::)|(?=#)/).flatMap((part) => [part, make('wbr')]);

class Panel {
  constructor(view, choices) {
    Object.assign(this, { view, choices });
    const { labels, queries } = view.profile;
    this.tabs = [['methods', 'Methods']];
    if (labels.length > 1) this.tabs.push(['requests', 'Requests']);
    if (queries.length > 1) this.tabs.push(['queries', 'Queries']);
    for (const [tab, title] of this.tabs) {
      const button = make('button', { type: 'button', value: tab }, title);
      button.addEventListener('click', () => choices.change({ tab, sort: '' }));
      ui.tabs.append(button);
    }
    ui.close.addEventListener('click', () => choices.change({ method: '' }));
    ui.merge.addEventListener('click', () => {
      const { method, merge } = choices.values;
      choices.change({ merge: merge === method ? '' : method, zoom: '' });
    });
  }

  costColumn(key, title, whole) {
    const show = (row) => {
      const share = make('span', { className: 'faint' }, formatPercent(row[key], whole));
      return [this.view.amount(row[key]).replace(' objects', ''), ' ', share];
    };
    return { key, title, value: (row) => row[key], show };
  }

  methodColumn(title) {
    const show = ({ method }) => {
      const swatch = make('span', { className: 'swatch' });
      swatch.style.background = this.view.categoryOf(method).colour;
      const place = placeOf(method.funcs[0], method.funcs[0].line);
      const short = place.split('/').slice(method.funcs[0].line ? -PATH_PARTS : -1).join('/');
      const path = make('small', { className: 'faint', title: place }, short);
      return [swatch, ...breakable(method.name), path];
    };
    return { key: 'name', title, isName: true, value: ({ method }) => method.name, show };
  }

  // A choice of column, such as "total" or "-name".
  sorting(usual) {
    const sort = this.choices.values.sort || usual;
    return {
      sort: { key: sort.replace(/^-/, ''), reversed: sort.startsWith('-') },
      onSort: (chosen) => this.choices.change({ sort: chosen }, true),
    };
  }

  chooseMethod({ method }) {
    this.choices.change({ method: method === this.view.method ? '' : this.view.keyOf(method) });
  }

  // A search is mostly for the costliest of some kind of method, with all that it calls.
  methodTable() {
    const { calls, matches, chosen } = this.view;
    const whole = calls.total[0];
    return {
      columns: [
        this.costColumn('total', 'Total', whole), this.costColumn('self', 'Self', whole),
        this.methodColumn('Method'),
      ],
      rows: calls.methods.filter(({ method }) => !chosen.search || matches.has(method)),
      none: chosen.search ? 'No method or file matches.' : 'None.',
      ...this.sorting(chosen.search ? 'total' : 'self'),
      onChoose: (row) => this.chooseMethod(row),
    };
  }

  // Of requests or of queries. `choice` is the filter that a row sets.
  runTable(choice, title, names, sums) {
    const { chosen, isMatch } = this.view;
    const whole = sums.reduce((sum, each) => sum + each, 0);
    const hint = 'Of those that a sample caught, by the clock, whatever is chosen here';
    const column = (key, heading, format) =>
      ({ key, title: heading, hint, value: (row) => row[key], show: (row) => [format(row[key])] });
    const rows = names.map((row, index) => ({ ...row, total: sums[index] })).slice(1);
    return {
      columns: [
        this.costColumn('total', 'Total', whole),
        column('count', 'Count', (count) => count.toLocaleString('en')),
        column('median', 'Median', formatTime),
        column('max', 'Max', formatTime),
        { ...column('name', title), show: ({ name }) => breakable(name), isName: true, hint: '' },
      ],
      rows: rows.filter(({ name, total }) => (total && isMatch(name)) || name === chosen[choice]),
      ...this.sorting('total'),
      onChoose: ({ name }) =>
        this.choices.change({ [choice]: chosen[choice] === name ? '' : name }),
    };
  }

  drawList(tab) {
    const { view } = this;
    const { profile, sums, chosen } = view;
    const choice = { requests: 'label', queries: 'query' }[tab];
    let table = null;
    if (tab === 'requests') table = this.runTable(choice, 'Request', profile.labels, sums.labels);
    if (tab === 'queries') table = this.runTable(choice, 'Query', profile.queries, sums.queries);
    const isChosen = (row) => (choice ? row.name === chosen[choice] : row.method === view.method);
    drawTable(ui.list, { ...(table ?? this.methodTable()), isChosen });
  }

  drawMethod() {
    const { view } = this;
    const { calls, method } = view;
    const own = calls.methods.find((row) => row.method === method) ?? { total: 0, self: 0 };
    ui.name.replaceChildren(...breakable(method.name));
    ui.place.textContent = placeOf(method.funcs[0], method.funcs[0].line);
    ui.cost.textContent = `${view.share(own.total)}; self ${view.share(own.self)}`;
    const draw = (element, title, rows) => drawTable(element, {
      columns: [this.costColumn('total', 'Total', own.total), this.methodColumn(title)],
      rows,
      sort: { key: 'total', reversed: false },
      onChoose: (row) => this.choices.change({ method: view.keyOf(row.method) }),
    });
    draw(ui.callers, 'Called by', calls.callersOf(method));
    draw(ui.callees, 'Calls', calls.calleesOf(method));
  }

  update() {
    const { view } = this;
    const { chosen, calls, method } = view;
    const [tab] = this.tabs.find(([key]) => key === chosen.tab) ?? this.tabs[0];
    for (const it of ui.tabs.children) it.setAttribute('aria-pressed', it.value === tab);
    ui.panel.classList.toggle('wide', tab !== 'methods');
    if (view.isStale('order', tab, chosen.search, chosen.sort)) ui.list.scrollTop = 0;
    if (view.isStale('list', calls, tab, chosen.search, chosen.sort, method)) this.drawList(tab);
    ui.method.hidden = !method || tab !== 'methods';
    if (method && view.isStale('method', calls, method)) this.drawMethod();
    ui.merge.setAttribute('aria-pressed', Boolean(method) && chosen.merge === chosen.method);
  }
}
