# Pictures for replay, and what is asked of them. The base model writes what they show, and the answers.
photos: [chelsea, coffee, camera, brick, coins, astronaut, grass, hubble_deep_field, horse, text]
# Characters of Noto Color Emoji, none of which the open-ended suite has.
drawings: 🦆🐝🍇🥦🚂🚜⏰🎈🌵🏰👓🔪
# Drawn by code.
scenes: [🐖🌾🚚, 🦩🌴🛥, 🐓🏫🛵]
charts:
  Books read: {Spring: 5, Summer: 8, Autumn: 3}
notices:
  - "Museum open\nTuesday to Sunday\n10 am to 6 pm"
asks:
  - Describe the picture.
  - What is in this image?
  - What can you see here?
  - Give a short description of the image.
  - Tell me about this.
  - Suggest a title for this image.
  - What is the main subject here?
  - Describe what you see in detail.
  - Which colours stand out?
  - Can you describe this for me?
# Each picture gets one of these as well, since the base answers most of the others in a few words.
descriptions:
  - Describe the image.
  - Describe this photo.
  - Describe this picture.
  - Please describe this image.
  - Describe this image in detail.
  - Describe this scene.
