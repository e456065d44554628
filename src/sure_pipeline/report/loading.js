// The index, and the parts that hold the items: within this page, or in the folder beside it.
"use strict";
const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);
const loaded = new Map();
const awaited = new Map();

window.deliver = (name, value) => awaited.get(name)(value);

// Null for a part that cannot be had, as where only the page was copied.
function part(name) {
  if (!loaded.has(name)) {
    loaded.set(name, new Promise((resolve) => {
      const within = byId(`part-${name}`);
      if (within) return resolve(JSON.parse(within.textContent));
      awaited.set(name, resolve);
      document.head.append(element("script", { src: `report-files/${name}.js`, onerror: () => resolve(null) }));
    }));
  }
  return loaded.get(name);
}

async function itemAt(number) {
  return (await part(`text-${Math.floor(number / index.perPart)}`))?.[number % index.perPart];
}

// A string among the children becomes text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}
