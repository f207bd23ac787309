// Asking the daemon. The token travels in a header, so that no log of addresses gets it.
'use strict';
/* exported Refusal, api */

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const api = {
  token: '',
  // One for each daemon behind a proxy. It lasts as long as the tab.
  storageKey: `rbsample token ${window.location.pathname}`,

  setToken(token) {
    this.token = token;
    try {
      window.sessionStorage.setItem(this.storageKey, token);
    } catch {
      // A browser that stores nothing asks again after a reload.
    }
  },

  // Takes a token that the address has out of it, and so out of the history.
  findToken() {
    const { pathname, search, hash } = window.location;
    const fragment = new window.URLSearchParams(hash.slice(1));
    const given = fragment.get('token') ?? new window.URLSearchParams(search).get('token');
    fragment.delete('token');
    if (given !== null) {
      window.history.replaceState(null, '', `${pathname}#${fragment}`);
      this.setToken(given.replaceAll(' ', '+'));
      return;
    }
    try {
      this.token = window.sessionStorage.getItem(this.storageKey) ?? '';
    } catch {
      this.token = '';
    }
  },

  // Relative, so that the page works under a proxy's prefix.
  addressOf(route, parameters) {
    const given = Object.entries(parameters).filter(([, value]) => value !== '');
    return `${route}?${new window.URLSearchParams(given)}`;
  },

  async get(address, signal) {
    // A header could not hold it.
    if (!/^[!-~]+$/.test(this.token)) throw new Refusal(401, '');
    const headers = { Authorization: `Bearer ${this.token}` };
    const reply = await window.fetch(address, { headers, signal });
    if (!reply.ok) throw new Refusal(reply.status, await reply.text());
    return reply;
  },
};
