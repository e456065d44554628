// Filters, search and pages. The view is in the address, so that it can be linked to.
const PER_PAGE = 10;
const FILTERS = ["queue", "suite", "category", "outcome", "worse", "search"];
let view = new URLSearchParams();
let latest = 0;

function go(next, { scroll = true } = {}) {
  view = next;
  try {
    history[scroll ? "pushState" : "replaceState"](null, "", `#${view}`);
  } catch { /* A frame with no address of its own. */ }
  return show(scroll);
}

function fits(number) {
  const [suite, item, category, outcomes] = index.items[number];
  const outcome = (arm) => outcomes[index.arms.indexOf(arm)];
  const equal = Object.entries({ suite, item, category }).every(([name, value]) => [null, value].includes(view.get(name)));
  return equal && (!view.has("outcome") || view.get("outcome")[0] === outcome("candidate"))
    && (!view.has("worse") || (outcome(view.get("worse")) === "o" && outcome("candidate") !== "o"));
}

// Each entry is an item's number and how to show it. The sample takes no filter, which would make it no sample.
async function listed() {
  if (view.get("queue") === "sample") return { entries: index.sample.map(([number, blindArm]) => [number, { blindArm }]) };
  const all = view.get("queue") === "doubts" ? index.doubts.map(([number, signs]) => [number, { signs }]) : index.items.map((_, number) => [number]);
  const entries = all.filter(([number]) => fits(number));
  const words = view.get("search")?.trim().toLowerCase();
  if (!words) return { entries };
  byId("count").textContent = "Searching...";
  const items = await Promise.all(entries.map(([number]) => itemAt(number)));
  const textsOf = (item, number) => [
    index.items[number][1], item.imageText, item.expected, ...item.turns.flatMap(([, parts]) => parts),
    ...Object.values(item.answers).flatMap((said) => [said.reasoning, said.answer]),
  ];
  const holds = ([number], at) => items[at] && textsOf(items[at], number).some((text) => text?.toLowerCase?.().includes(words));
  return { entries: entries.filter(holds), unread: items.filter((item) => !item).length };
}

async function show(scroll) {
  const turn = ++latest;
  for (const name of FILTERS) {
    if (byId(name) !== document.activeElement || scroll) byId(name).value = view.get(name) ?? "";
    byId(name).disabled = name !== "queue" && view.get("queue") === "sample";
  }
  const { entries, unread } = await listed();
  const last = Math.max(Math.ceil(entries.length / PER_PAGE), 1);
  const page = Math.min(Math.max(parseInt(view.get("page")) || 1, 1), last);
  const cards = await Promise.all(entries.slice((page - 1) * PER_PAGE, page * PER_PAGE).map((entry) => cardFor(...entry)));
  if (turn !== latest) return;
  byId("cards").replaceChildren(...cards);
  const lacking = unread ? ` ${unread} could not be searched without the folder report-files.` : "";
  byId("count").textContent = `${entries.length} of ${index.items.length} items; page ${page} of ${last}.${lacking}`;
  for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
    byId(id).disabled = target < 1 || target > last;
    byId(id).onclick = () => go(new URLSearchParams({ ...Object.fromEntries(view), page: target }));
  }
  if (scroll) {
    byId("items").scrollIntoView();
    cards[0]?.focus({ preventScroll: true });
  }
}

function offer(id, values) {
  for (const value of new Set(values)) byId(id).append(element("option", { value }, value));
}

function followAddress() {
  view = new URLSearchParams(location.hash.slice(1));
  show(view.size > 0);
}

offer("suite", Object.keys(index.kinds));
offer("category", index.items.map((item) => item[2]).sort());
offer("worse", index.arms.filter((arm) => arm === "base" || arm === "champion"));
for (const name of FILTERS) {
  byId(name).oninput = () => go(new URLSearchParams(FILTERS.map((each) => [each, byId(each).value]).filter(([, value]) => value)), { scroll: false });
}
byId("harm").onchange = () => show(false);
byId("skip").onclick = () => show(true);
window.addEventListener("popstate", followAddress);
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=checkbox]), select, textarea")) return;
  const cards = [...byId("cards").children];
  const at = cards.indexOf(event.target.closest("article"));
  const target = { j: cards[at + 1] ?? byId("next"), k: cards[at - 1] ?? byId("queue"), "/": byId("search") }[event.key];
  if (target) {
    event.preventDefault();
    target.focus();
  }
});
followAddress();
