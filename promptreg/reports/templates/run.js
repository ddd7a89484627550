// Search, filters and links. The page is whole without this; it only chooses which of the rows are in the document.
"use strict";
document.documentElement.classList.add("scripted");

addEventListener("DOMContentLoaded", () => {
  const $ = (selector) => document.querySelector(selector);
  const list = $("#cases");
  if (!list) return;
  const search = $("#search"), prompt = $("#prompt"), more = $("#more"), step = Number(list.dataset.step);
  const radios = [...document.getElementsByName("kind")];
  const rows = [...list.querySelectorAll(".row")].map((source) => ({
    source,
    prompt: source.getAttribute("data-prompt"),
    kinds: ["all", ...source.getAttribute("data-kinds").split(" ")],
  }));
  const folded = (text) => text.normalize("NFKC").toLowerCase();
  const kind = () => radios.find((radio) => radio.checked).value;
  let most = step, linked;

  function draw() {
    const words = [...folded(search.value).matchAll(/"([^"]+)"(?!\S)|\S+/g)].map((match) => match[1] ?? match[0]);
    const has = (row) => (word) => (row.text ??= folded(row.source.getAttribute("data-text"))).includes(word);
    const found = rows.filter((row) => (!prompt.value || row.prompt === prompt.value) && words.every(has(row)));
    for (const radio of radios) {
      radio.nextElementSibling.textContent = found.filter((row) => row.kinds.includes(radio.value)).length.toLocaleString("en");
    }
    const wanted = found.filter((row) => row.kinds.includes(kind()));
    const unasked = kind() === "all" && !words.length;
    const listed = unasked ? wanted.filter((row) => !row.kinds.includes("said")) : wanted;
    const shown = listed.slice(0, most);
    if (linked && !shown.includes(linked)) shown.unshift(linked);
    list.replaceChildren(...shown.map(element));
    more.hidden = listed.length <= most;
    const total = `${wanted.length.toLocaleString("en")} ${wanted.length === 1 ? "case" : "cases"}`;
    const stopped = listed.length < wanted.length ? " Choose “error” for those that an error stopped." : "";
    $("#count").textContent = wanted.length ? `Showing ${shown.length} of ${total}.${stopped}` : "No case matches.";
  }

  function element(row) {
    if (row.element) return row.element;
    const holder = row.source.matches("noscript") ? document.createElement("div") : row.source;
    if (holder !== row.source) holder.innerHTML = row.source.textContent; // escaped when the page was written
    return (row.element = holder.firstElementChild);
  }

  function link(row) {
    linked?.element.classList.remove("linked");
    linked = row;
    if (linked) element(linked).classList.add("linked");
  }

  function filter() {
    link(undefined);
    most = step;
    draw();
    if (list.getBoundingClientRect().top < 0) scrollBy(0, list.getBoundingClientRect().top - $("#filters").offsetHeight);
    const chosen = { search: search.value, prompt: prompt.value, show: kind() === "all" ? "" : kind() };
    history.replaceState(null, "", "#?" + new URLSearchParams(Object.entries(chosen).filter(([, value]) => value)));
  }

  // Mail and chat programs re-encode an address, so it is compared decoded.
  function decoded(text) {
    try {
      return decodeURIComponent(text);
    } catch {
      return text;
    }
  }

  function follow() {
    const hash = location.hash.slice(1), chosen = new URLSearchParams(hash.startsWith("?") ? hash : "");
    search.value = chosen.get("search") ?? "";
    prompt.selectedIndex = Math.max(0, [...prompt.options].findIndex((option) => option.value === chosen.get("prompt")));
    (radios.find((radio) => radio.value === chosen.get("show")) ?? radios[0]).checked = true;
    const name = decoded(hash);
    link(hash ? rows.find((row) => decoded(row.source.getAttribute("data-id")) === name) : undefined);
    draw();
    if (!linked) return;
    linked.element.open = true;
    linked.element.scrollIntoView();
    linked.element.firstElementChild.focus({ preventScroll: true });
  }

  $("#filters").addEventListener("input", filter);
  addEventListener("hashchange", follow);
  more.addEventListener("click", () => {
    const last = list.lastElementChild;
    most += 4 * step;
    draw();
    last.nextElementSibling?.firstElementChild.focus({ preventScroll: true });
  });

  list.addEventListener("click", async (event) => {
    if (!event.target.matches(".link") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.replaceState(null, "", event.target.hash);
    try {
      await navigator.clipboard.writeText(location.href);
      event.target.textContent = "Link copied";
    } catch {
      event.target.textContent = "The link is in the address bar";
    }
  });

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const row = event.target.closest?.(".case");
    let next;
    if (event.target === search) next = event.key === "Enter" && list.firstElementChild;
    else if (event.target === prompt) return;
    else if (event.key === "j") next = row ? row.nextElementSibling : list.firstElementChild;
    else if (event.key === "k") next = row?.previousElementSibling;
    else if (event.key === "/") {
      event.preventDefault();
      search.focus();
      search.select();
    }
    if (!next) return;
    event.preventDefault();
    next.firstElementChild.focus();
  });

  $("#filters").hidden = false;
  follow();
});
