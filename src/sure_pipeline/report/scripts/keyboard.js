// j and k move between items from the one last in use, and / searches. Enter or Escape leaves a note.
const keyboard = (() => {
  const { byId } = dom;
  let current = null;

  // The download and the switch for harm are used in the middle of labelling, so they do not lose the place.
  function onFocus({ target }) {
    if (!target.closest("#tools")) current = target.closest("article");
  }

  function targetOf({ key, target }) {
    if (target.matches(".marks input")) return ["Enter", "Escape"].includes(key) ? current : null;
    if (target.matches("input:not([type=checkbox]), select, textarea")) return null;
    const shown = [...byId("cards").children];
    const at = shown.indexOf(current);
    return { j: shown[at + 1] ?? byId("next"), k: shown[at - 1] ?? byId("queue"), "/": byId("search") }[key];
  }

  function onKey(event) {
    const target = !(event.ctrlKey || event.metaKey || event.altKey) && targetOf(event);
    if (target) {
      event.preventDefault();
      target.focus();
    }
  }

  function listen() {
    document.addEventListener("focusin", onFocus);
    document.addEventListener("keydown", onKey);
  }

  // Shows other cards. With `keepPlace`, the one at the same position becomes the current one.
  function replaceCards(next, keepPlace) {
    const at = [...byId("cards").children].indexOf(current);
    byId("cards").replaceChildren(...next);
    current = keepPlace ? next[at] ?? null : null;
  }

  return { listen, replaceCards };
})();
