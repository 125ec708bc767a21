// Left alone, Netron asks for consent, reports to its maker and expires after 180 days. It assigns window.__view__ just
// before it starts, which is the moment to replace those parts. The names are private to the pinned release.
"use strict";

window.netronStarted = new Promise((started) => {
  let current;
  Object.defineProperty(window, "__view__", {
    get: () => current,
    set(view) {
      current = view;
      const host = view.host;
      host.view = async () => {
        host._view = view;
      };
      host.event = host.exception = host.openURL = host.get = host.set = () => {};
      // The only notice left says that a layout is slow, and an answer would cancel that layout.
      host.message = () => new Promise(() => {});
      host.start = async () => started(view);
      host._environment.menu = false;
    },
  });
});
