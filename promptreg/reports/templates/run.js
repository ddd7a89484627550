// Search, filters and links. The page is whole without this; it only chooses which of the rows are in the document.
"use strict";
document.documentElement.classList.add("scripted");

// Mail and chat programs re-encode an address, so it is compared decoded.
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const missing = Object.assign(document.createElement("p"), { className: "lead conditional", role: "alert" });

// Says so at the top if the address names something that the page does not have.
function sayIfMissing(anchor) {
  if (!anchor || document.getElementById(decoded(anchor))) return;
  missing.textContent = `The link names “${decoded(anchor)}”, but this run has no such case.`;
  document.querySelector("main").prepend(missing);
  missing.scrollIntoView({ block: "nearest" });
}

addEventListener("DOMContentLoaded", () => {
  const list = document.querySelector("#cases");
  if (!list) {
    sayIfMissing(location.hash.slice(1).split("?")[0]);
    return;
  }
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
  let listed = []; // the rows that the filters choose, in order, whether or not they are drawn
  let linked; // the row that the address names, which is shown whatever the filters say
  let current; // the row from which "j" and "k" go on
  const reached = new Set(); // the rows that a link or a key led to, which are drawn however far down they are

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

  // A case's id, and the ways in which reports and commands write it with its prompt's name.
  function names(row) {
    const encodedId = row.source.getAttribute("data-id").split("/").pop().split(",")[0];
    const id = decoded(encodedId);
    const withPrompt = [": ", ":", " / ", "/"].map((between) => row.prompt + between + id);
    return [id, ...withPrompt].map(caseless);
  }

  function isFound(row, words) {
    if (prompt.value && row.prompt !== prompt.value) return false;
    if (words.length === 0) return true;
    row.names ??= names(row);
    row.text ??= `${caseless(row.source.getAttribute("data-text"))} ${row.names.join(" ")}`;
    return words.every((word) => row.text.includes(word));
  }

  // The rows that the search and the chosen prompt leave. A case that is searched for by its name comes first.
  function foundRows(words) {
    const found = rows.filter((row) => isFound(row, words));
    if (words.length === 0) return found;
    const isNamed = (row) => row.names.includes(words.join(" "));
    return [...found.filter(isNamed), ...found.filter((row) => !isNamed(row))];
  }

  function ofKind(someRows, kind) {
    return someRows.filter((row) => row.kinds.includes(kind));
  }

  // Puts the rows that the filters choose into the document, and updates the counts.
  function draw() {
    const words = searchWords();
    const found = foundRows(words);
    for (const radio of radios) {
      radio.nextElementSibling.textContent = ofKind(found, radio.value).length.toLocaleString("en");
    }
    const wanted = ofKind(found, chosenKind());
    listed = [...wanted];
    if (linked && !listed.includes(linked)) listed.unshift(linked);
    const shown = listed.filter((row, place) => place < mostShown || reached.has(row));
    list.replaceChildren(...shown.map(element));
    const query = filtersAsQuery();
    for (const row of shown) {
      row.element.querySelector(".link").hash = row.source.getAttribute("data-id") + query;
    }
    more.hidden = shown.length === listed.length;
    count.textContent = countText(shown.length, wanted.length);
  }

  function countText(shown, wanted) {
    if (wanted === 0) return "No case matches.";
    const noun = wanted === 1 ? "case" : "cases";
    return `Showing ${shown} of ${wanted.toLocaleString("en")} ${noun}.`;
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
    current = row;
    reached.clear();
    if (!linked) return;
    element(linked).classList.add("linked");
    reached.add(linked);
  }

  // The filters as they end an address, such as "?show=blocks". It is empty if none is set.
  function filtersAsQuery() {
    const chosen = new URLSearchParams();
    if (search.value) chosen.set("search", search.value);
    if (prompt.value) chosen.set("prompt", prompt.value);
    if (chosenKind() !== "all") chosen.set("show", chosenKind());
    const query = chosen.toString();
    return query && `?${query}`;
  }

  // Draws the list anew after a filter changed, and keeps the filters in the address.
  function applyFilters() {
    setLinked(undefined);
    missing.remove();
    mostShown = pageSize;
    draw();
    const top = list.getBoundingClientRect().top;
    if (top < 0) scrollBy(0, top - filters.offsetHeight);
    history.replaceState(null, "", `#${filtersAsQuery() || "?"}`);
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

  function showTopOfList() {
    scrollTo(0, 0); // the filters stick to the top of the window, and only here are they in their own place
    filters.scrollIntoView();
  }

  // Shows what the address asks for: a case after "#", and filters after "?". Either may be left out.
  function followAddress() {
    const hash = location.hash.slice(1);
    const [anchor, query] = rowNamed(hash) ? [hash] : hash.split("?"); // an id's own "?" may come decoded
    setFilters(new URLSearchParams(query));
    setLinked(rowNamed(anchor));
    draw();
    missing.remove();
    if (!linked) {
      if (query) showTopOfList();
      sayIfMissing(anchor);
      return;
    }
    linked.element.open = true;
    linked.element.scrollIntoView();
    linked.element.firstElementChild.focus({ preventScroll: true });
  }

  function showMore() {
    const firstNew = listed[mostShown];
    mostShown += 4 * pageSize;
    draw();
    firstNew.element.firstElementChild.focus({ preventScroll: true });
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

  function noteCurrent(event) {
    const details = event.target.closest(".case");
    if (details) current = listed.find((row) => row.element === details);
  }

  function focusCase(event, row) {
    if (!row) return;
    event.preventDefault();
    if (!row.element?.isConnected) {
      reached.add(row);
      draw();
    }
    row.element.firstElementChild.focus();
  }

  // "/" goes to the search box, Enter from there to the first case, and "j" and "k" to the next and the one before.
  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target === prompt) return;
    const place = listed.indexOf(current);
    if (event.target === search) {
      if (event.key === "Enter") focusCase(event, listed[0]);
    } else if (event.key === "j") {
      focusCase(event, listed[place + 1]);
    } else if (event.key === "k") {
      focusCase(event, listed[place - 1]);
    } else if (event.key === "/") {
      event.preventDefault();
      search.focus();
      search.select();
    }
  }

  filters.addEventListener("input", applyFilters);
  more.addEventListener("click", showMore);
  list.addEventListener("click", copyLink);
  list.addEventListener("click", noteCurrent);
  list.addEventListener("focusin", noteCurrent);
  addEventListener("hashchange", followAddress);
  addEventListener("keydown", onKey);
  filters.hidden = false;
  followAddress();
});
