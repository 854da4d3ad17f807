"use strict";
(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];

  // Filters. An .item shows if it fits every control, and a .group if any of its items shows.
  // An element with data-needs also shows if any of the items that it names does.
  const form = document.querySelector(".filters");
  if (form) {
    const texts = new Map();
    const textOf = item => {
      if (!texts.has(item)) {
        const context = item.closest("[data-context]")?.dataset.context ?? "";
        const kernels = all("[title]", item).map(element => element.title).join(" ");
        texts.set(item, `${context} ${item.textContent} ${kernels}`.toLowerCase());
      }
      return texts.get(item);
    };
    const apply = () => {
      const words = form.elements.text.value.toLowerCase().split(/\s+/).filter(Boolean);
      const choices = all("select", form).filter(select => select.value);
      const active = words.length + choices.length > 0;
      const fits = element => words.every(word => textOf(element).includes(word)) &&
        choices.every(select => element.closest(`[data-${select.name}]`)?.dataset[select.name] === select.value);
      const items = all(".item");
      for (const item of items) item.hidden = !fits(item);
      for (const row of all("[data-needs]")) {
        row.hidden = !fits(row) && row.dataset.needs.split(" ").every(id => !id || document.getElementById(id).hidden);
      }
      for (const group of all(".group")) {
        const left = all(":is(.item, [data-needs]):not([hidden])", group).length;
        group.hidden = active && !left;
        if (active && group.matches("details")) group.open = left <= 200;
      }
      const shown = items.filter(item => !item.hidden).length;
      form.querySelector("output").value = active ? `${shown.toLocaleString("en")} of ${items.length.toLocaleString("en")} shown` : "";
    };
    form.hidden = false;
    // A long page waits for a pause in the typing.
    const long = all(".item").length > 5000;
    let timer;
    form.addEventListener("input", () => {
      clearTimeout(timer);
      if (long) timer = setTimeout(apply, 250);
      else apply();
    });
    form.addEventListener("submit", event => event.preventDefault());

    // A link into what is filtered out clears the filters.
    addEventListener("click", event => {
      const hash = event.target.closest("a[href^='#']")?.hash;
      if (hash && document.getElementById(hash.slice(1))?.closest("[hidden]")) {
        form.reset();
        apply();
      }
    });
  }

  // A cell of a matrix jumps to its gravest finding; mark the others too.
  addEventListener("click", event => {
    const link = event.target.closest("a[href^='#']");
    if (!link) return;
    for (const card of all(".picked")) card.classList.remove("picked");
    for (const id of link.dataset.also?.split(" ") ?? []) document.getElementById(id).classList.add("picked");
  });

  // Search. The index is a script, loaded on first use, since file:// pages may not fetch.
  const search = document.querySelector(".search");
  if (search) {
    const input = search.querySelector("input"), list = search.querySelector("ul"), root = search.dataset.root;
    const most = 40;
    const entry = (tag, ...content) => {
      const element = document.createElement(tag);
      element.append(...content);
      return element;
    };
    const result = ([kind, name, file = `${kind}-${name}`]) => {
      const link = entry("a", entry("small", `${kind} `), name);
      link.href = `${root}symbols/${file}.html`;
      return entry("li", link);
    };
    const show = () => {
      const typed = input.value.trim(), words = typed.toLowerCase().split(/[\s:/]+/).filter(Boolean);
      if (!words.length || !window.depcheckSymbols) return list.replaceChildren();
      const last = words.at(-1);
      const rank = ([, name]) => name === typed ? 0 : name.toLowerCase() === last ? 1 : name.toLowerCase().startsWith(last) ? 2 : 3;
      const found = window.depcheckSymbols
        .filter(([kind, name]) => words.every((word, i) => name.toLowerCase().includes(word) || i < words.length - 1 && word === kind))
        .sort((a, b) => rank(a) - rank(b) || a[1].length - b[1].length);
      list.replaceChildren(...found.slice(0, most).map(result));
      if (found.length > most || !found.length) {
        list.append(entry("li", entry("small", found.length ? `and ${found.length - most} more` : "No symbol has such a name.")));
      }
    };
    const load = () => {
      const script = entry("script");
      script.src = `${root}symbols.js`;
      script.onload = show;
      document.head.append(script);
    };
    search.hidden = false;
    input.addEventListener("focus", load, {once: true});
    input.addEventListener("input", show);
    search.addEventListener("submit", event => {
      event.preventDefault();
      list.querySelector("a")?.click();
    });
    search.addEventListener("keydown", event => {
      const stops = [input, ...all("a", list)], step = {ArrowDown: 1, ArrowUp: -1}[event.key];
      if (step) {
        event.preventDefault();
        stops[stops.indexOf(document.activeElement) + step]?.focus();
      } else if (event.key === "Escape") {
        input.value = "";
        input.focus();
        show();
      }
    });
    addEventListener("keydown", event => {
      if (event.key === "/" && !event.target.closest("input, select")) {
        event.preventDefault();
        input.focus();
      }
    });
  }
})();
