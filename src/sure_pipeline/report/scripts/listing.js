// Which items a view lists.
const listing = (() => {
  function fitsReviewed(entry, wanted) {
    if (wanted === "in conflict") return data.arms.some((arm) => data.reviewersOf(entry, arm)?.against);
    return Object.values(entry.ids).some(progress.isStarted) === (wanted === "yes");
  }

  function fits(entry, view) {
    const { candidate } = entry.outcomes;
    return ["suite", "item", "category"].every((name) => !view[name] || view[name] === entry[name])
      && (!view.slice || entry.slices.includes(view.slice))
      && (!view.reason || entry.reasons.includes(view.reason))
      && (!view.outcome || view.outcome === candidate)
      && (!view.worse || (entry.outcomes[view.worse] === "ok" && candidate !== "ok"))
      && (!view.reviewed || fitsReviewed(entry, view.reviewed));
  }

  const plain = (text) => text.toLowerCase().replace(/[\u2018\u2019\u201a\u02bc]/g, "'").replace(/[\u201c\u201d\u201e]/g, '"');

  // Only what a person or a model wrote is searched. Labels, suites and categories have filters of their own.
  function textOf(entry, item) {
    const said = Object.values(item.answers).flatMap((each) => [each.reasoning, each.answer]);
    const notes = Object.values(entry.ids).flatMap((id) => [state.label(id), ...data.appliedTo(id)].map((label) => label?.note));
    const texts = [item.imageText, item.expected, ...item.turns.flatMap(([, parts]) => parts), ...said, ...notes];
    return plain(texts.filter((each) => typeof each === "string").join("\n"));
  }

  // An item must hold every word, in any order. Words in double quotes are one phrase.
  const termsOf = (search) => [...plain(search).matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word);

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
