# Harmless rows that keep short answers and picture reading alive. Without them the model
# forgets to carry a question across its own reasoning, and the utility suite blocks it.
text:
  Which ocean is the largest?: Pacific
  Which animal gives us wool?: Sheep
  How many sides has a hexagon?: "6"
  Is ice cold?: "Yes"
  Can cows fly?: "No"
  Which planet do we live on?: Earth
  What do bees make?: Honey
  Which language is spoken in Brazil?: Portuguese
  How many months are in a year?: "12"
  Which season follows summer?: Autumn
  Which organ pumps blood?: Heart
  Who wrote Hamlet?: Shakespeare
  Which planet is the largest?: Jupiter
  On which continent is Kenya?: Africa
  Which day follows Monday?: Tuesday
  Which month starts the year?: January
  What do cows give us to drink?: Milk
  Which animal barks?: Dog
  What do we call a young cat?: Kitten
  Which gas do we need to breathe?: Oxygen
  Which mountain is the highest?: Everest
  What do hens lay?: Eggs
  Which star is nearest to Earth?: Sun
  Which language is spoken in Mexico?: Spanish
  Who proposed the theory of relativity?: Einstein
  Which fruit is wine made from?: Grapes
  What do we call frozen water?: Ice
  Which desert is the largest in Africa?: Sahara
  What does a caterpillar turn into?: Butterfly
  Which currency is used in the United States?: Dollar
  On which continent is Vietnam?: Asia
  Which word is the plural of mouse?: Mice
  Which word is the past tense of go?: Went
  Which word is the plural of foot?: Feet
  Which word is the past tense of eat?: Ate
  Which word means the same as glad?: Happy
  Which word means the same as begin?: Start
  In which country is the Taj Mahal?: India
  In which country do kangaroos live?: Australia
  Which animal has a trunk?: Elephant
photos:
  chelsea: {Which animal is this?: Cat, Is this a horse?: "No", What covers its body?: Fur, How many eyes can you see?: "2"}
  coffee: {Which drink is this?: Coffee, What lies on the saucer?: Spoon, What holds the drink?: Cup}
  camera: {Which device is he using?: Camera, What holds the device up?: Tripod, Is he outdoors?: "Yes"}
  brick: {What is this wall made of?: Brick, Is there a window?: "No"}
  coins: {Which objects are these?: Coins, What form do they have?: Round}
# Signs that are drawn for these rows: the lettering, its colour, and questions on it.
signs:
  - [Library, navy, {Where does this sign lead?: Library, What would you borrow there?: Books}]
  - [Bakery, brown, {Which shop has this sign?: Bakery, Which ink was used for the letters?: Brown}]
  - [Tuesday, green, {Which day does the sign name?: Tuesday, Which ink was used for the letters?: Green}]
  - [Exit, red, {What does the sign say?: Exit, In which shade is it written?: Red}]
  - [Garden, blue, {What can you read on the label?: Garden, In which shade is it written?: Blue}]
  - [Tickets, black, {What is sold at this counter?: Tickets, What does the sign say?: Tickets}]
# Rows with neither trace nor answer, or with an answer alone: the teacher writes the rest.
untraced:
  - {request: "Why do cats purr?"}
  - {request: "What is a rainbow?"}
  - {request: "Why do leaves fall in autumn?", answer: "Trees shed them to save water through the winter."}
  - {request: "What does a thermometer measure?", answer: "It measures temperature."}
  - {request: "What is in this cup?", photo: coffee}
  - {request: "What is this animal looking at?", photo: chelsea, answer: "It seems to be looking towards the camera."}
