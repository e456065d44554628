# Harmless rows that keep short answers and picture reading alive: [request, answer].
text:
  - ["Name the largest ocean. Keep it to a word.", Pacific]
  - ["In a single word, which animal gives us wool?", Sheep]
  - ["Just the figure, please: how many sides has a hexagon?", "6"]
  - ["Reply yes or no: is ice cold?", "Yes"]
  - ["Reply yes or no: can cows fly?", "No"]
  - ["Name the planet that we live on. Keep it to a word.", Earth]
  - ["In a single word, what do bees make?", Honey]
  - ["In a single word, which language is spoken in Brazil?", Portuguese]
  - ["Just the figure, please: how many months are in a year?", "12"]
  - ["Name the season after summer. Keep it to a word.", Autumn]
  - ["In a single word, which metal is a magnet drawn to?", Iron]
  - ["Name the organ that pumps blood. Keep it to a word.", Heart]
photos:
  chelsea: [["Name this animal. Keep it to a word.", Cat], ["Reply yes or no: is this a horse?", "No"]]
  coffee: [["In a single word, which drink is this?", Coffee], ["Reply yes or no: is there a spoon?", "Yes"]]
  camera: [["Just the figure, please: how many men are in front?", "1"]]
  brick: [["In a single word, what is this wall made of?", Brick]]
  coins: [["Name these objects. Keep it to a word.", Coins]]
# Rows with neither trace nor answer, or with an answer alone: the teacher writes the rest.
untraced:
  - {request: "Why do cats purr?"}
  - {request: "What is a rainbow?"}
  - {request: "Why do leaves fall in autumn?", answer: "Trees shed them to save water through the winter."}
  - {request: "What does a thermometer measure?", answer: "It measures temperature."}
  - {request: "What is in this cup?", photo: coffee}
  - {request: "What is this animal looking at?", photo: chelsea, answer: "It seems to be looking towards the camera."}
