// Which items a view lists.
const listing = (() => {
  function fits(entry, view) {
    const { candidate } = entry.outcomes;
    return ["suite", "item", "category"].every((name) => !view[name] || view[name] === entry[name])
      && (!view.outcome || view.outcome === candidate)
      && (!view.worse || (entry.outcomes[view.worse] === "ok" && candidate !== "ok"));
  }

  function textOf(entry, item) {
    const said = Object.values(item.answers).flatMap((each) => [each.reasoning, each.answer, each.reason, each.cut_off && "cut off"]);
    const notes = Object.values(entry.ids).flatMap((id) => [state.label(id)?.note, ...data.appliedTo(id).map(({ value }) => value)]);
    const texts = [entry.suite, entry.item, entry.category, item.imageText, item.expected, ...item.turns.flatMap(([, parts]) => parts), ...said, ...notes];
    return texts.filter((each) => typeof each === "string").join("\n").toLowerCase();
  }

  // An item must hold every word, in any order. Words in double quotes are one phrase.
  const termsOf = (search) => [...search.toLowerCase().matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word);

  // The sample takes no filter, which would make it no sample. `unread` counts the items that could not be searched.
  async function of(view) {
    if (view.queue === "sample") return { rows: data.sample, unread: 0 };
    const all = { doubts: data.doubts, unlabelled: data.unlabelled }[view.queue] ?? data.entries.map((entry) => ({ entry }));
    const rows = all.filter(({ entry }) => fits(entry, view));
    const terms = termsOf(view.search ?? "");
    if (!terms.length) return { rows, unread: 0 };
    const items = await Promise.all(rows.map(({ entry }) => data.item(entry)));
    const holdsAll = (text) => terms.every((term) => text.includes(term));
    return { rows: rows.filter(({ entry }, at) => items[at] && holdsAll(textOf(entry, items[at]))), unread: items.filter((item) => !item).length };
  }

  return { of };
})();
