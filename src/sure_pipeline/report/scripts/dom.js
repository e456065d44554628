// Finds and makes elements.
const dom = {
  byId: (id) => document.getElementById(id),

  // A string among the children becomes text, never markup.
  element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.flat().filter(Boolean));
    return made;
  },
};
