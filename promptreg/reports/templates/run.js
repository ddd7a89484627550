// Search, filters and links. The page is whole without this; it only chooses which of the rows are in the document.
"use strict";
document.documentElement.classList.add("scripted");

addEventListener("DOMContentLoaded", () => {
  const list = document.querySelector("#cases");
  if (!list) return;
  const filters = document.querySelector("#filters");
  const search = document.querySelector("#search");
  const prompt = document.querySelector("#prompt");
  const more = document.querySelector("#more");
  const count = document.querySelector("#count");
  const radios = [...document.getElementsByName("kind")];
  const pageSize = Number(list.dataset.step);
  const rows = [...list.querySelectorAll(".row")].map((source) => ({
    source,
    prompt: source.getAttribute("data-prompt"),
    kinds: ["all", ...source.getAttribute("data-kinds").split(" ")],
  }));
  let mostShown = pageSize;
  let linked; // the row that the address names, which is shown whatever the filters say

  function chosenKind() {
    return radios.find((radio) => radio.checked).value;
  }

  function caseless(text) {
    return text.normalize("NFKC").toLowerCase();
  }

  // The words in the search box. A phrase in double quotes is one word.
  function searchWords() {
    const matches = caseless(search.value).matchAll(/"([^"]+)"(?!\S)|\S+/g);
    return [...matches].map(([word, phrase]) => phrase ?? word);
  }

  function isFound(row, words) {
    if (prompt.value && row.prompt !== prompt.value) return false;
    if (words.length === 0) return true;
    row.text ??= caseless(row.source.getAttribute("data-text"));
    return words.every((word) => row.text.includes(word));
  }

  function ofKind(someRows, kind) {
    return someRows.filter((row) => row.kinds.includes(kind));
  }

  // Puts the rows that the filters choose into the document, and updates the counts.
  function draw() {
    const words = searchWords();
    const found = rows.filter((row) => isFound(row, words));
    for (const radio of radios) {
      radio.nextElementSibling.textContent = ofKind(found, radio.value).length.toLocaleString("en");
    }
    const wanted = ofKind(found, chosenKind());
    // A row is "said" if the error at the top of the page stopped it. It is listed only when asked for.
    const isUnfiltered = chosenKind() === "all" && words.length === 0;
    const listed = isUnfiltered ? wanted.filter((row) => !row.kinds.includes("said")) : wanted;
    const shown = listed.slice(0, mostShown);
    if (linked && !shown.includes(linked)) shown.unshift(linked);
    list.replaceChildren(...shown.map(element));
    more.hidden = listed.length <= mostShown;
    count.textContent = countText(shown.length, listed.length, wanted.length);
  }

  function countText(shown, listed, wanted) {
    if (wanted === 0) return "No case matches.";
    const noun = wanted === 1 ? "case" : "cases";
    const hint = listed < wanted ? " Choose “error” for those that an error stopped." : "";
    return `Showing ${shown} of ${wanted.toLocaleString("en")} ${noun}.${hint}`;
  }

  // A row's <details>. A row in <noscript> is only text until it is first shown.
  function element(row) {
    if (row.element) return row.element;
    let holder = row.source;
    if (holder.matches("noscript")) {
      holder = document.createElement("div");
      holder.innerHTML = row.source.textContent; // escaped when the page was written
    }
    row.element = holder.firstElementChild;
    return row.element;
  }

  function setLinked(row) {
    linked?.element.classList.remove("linked");
    linked = row;
    if (linked) element(linked).classList.add("linked");
  }

  // Draws the list anew after a filter changed, and keeps the filters in the address.
  function applyFilters() {
    setLinked(undefined);
    mostShown = pageSize;
    draw();
    const top = list.getBoundingClientRect().top;
    if (top < 0) scrollBy(0, top - filters.offsetHeight);
    const chosen = new URLSearchParams();
    if (search.value) chosen.set("search", search.value);
    if (prompt.value) chosen.set("prompt", prompt.value);
    if (chosenKind() !== "all") chosen.set("show", chosenKind());
    history.replaceState(null, "", `#?${chosen}`);
  }

  // Mail and chat programs re-encode an address, so it is compared decoded.
  function decoded(text) {
    try {
      return decodeURIComponent(text);
    } catch {
      return text;
    }
  }

  function rowNamed(hash) {
    if (!hash) return undefined;
    const name = decoded(hash);
    return rows.find((row) => decoded(row.source.getAttribute("data-id")) === name);
  }

  function setFilters(chosen) {
    search.value = chosen.get("search") ?? "";
    const promptIndex = [...prompt.options].findIndex((option) => option.value === chosen.get("prompt"));
    prompt.selectedIndex = Math.max(0, promptIndex);
    const radio = radios.find((one) => one.value === chosen.get("show")) ?? radios[0];
    radio.checked = true;
  }

  // Shows what the address asks for: filters after "#?", or else one case.
  function followAddress() {
    const hash = location.hash.slice(1);
    setFilters(new URLSearchParams(hash.startsWith("?") ? hash : ""));
    setLinked(rowNamed(hash));
    draw();
    if (!linked) return;
    linked.element.open = true;
    linked.element.scrollIntoView();
    linked.element.firstElementChild.focus({ preventScroll: true });
  }

  function showMore() {
    const last = list.lastElementChild;
    mostShown += 4 * pageSize;
    draw();
    last.nextElementSibling?.firstElementChild.focus({ preventScroll: true });
  }

  async function copyLink(event) {
    if (!event.target.matches(".link") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.replaceState(null, "", event.target.hash);
    try {
      await navigator.clipboard.writeText(location.href);
      event.target.textContent = "Link copied";
    } catch {
      event.target.textContent = "The link is in the address bar";
    }
  }

  function focusCase(event, details) {
    if (!details) return;
    event.preventDefault();
    details.firstElementChild.focus();
  }

  // "/" goes to the search box, Enter from there to the first case, and "j" and "k" to the next and the one before.
  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target === prompt) return;
    const current = event.target.closest?.(".case");
    if (event.target === search) {
      if (event.key === "Enter") focusCase(event, list.firstElementChild);
    } else if (event.key === "j") {
      focusCase(event, current ? current.nextElementSibling : list.firstElementChild);
    } else if (event.key === "k") {
      focusCase(event, current?.previousElementSibling);
    } else if (event.key === "/") {
      event.preventDefault();
      search.focus();
      search.select();
    }
  }

  filters.addEventListener("input", applyFilters);
  more.addEventListener("click", showMore);
  list.addEventListener("click", copyLink);
  addEventListener("hashchange", followAddress);
  addEventListener("keydown", onKey);
  filters.hidden = false;
  followAddress();
});
