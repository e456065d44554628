# Pictures for replay, and what is asked of them. The base model writes what they show, and the answers.
photos: [chelsea, coffee, camera, brick, coins, astronaut, grass, hubble_deep_field, horse, text]
# Characters of Noto Color Emoji, none of which the open-ended suite has.
drawings: 🦆🐝🍇🥦🚂🚜⏰🎈🌵🏰👓🔪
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
  - Write alt text for this.
