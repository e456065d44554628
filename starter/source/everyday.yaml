# Harmless rows that keep short answers and picture reading alive. Each question has a statement whose last word is the answer.
# The base's own answer is taken where it has that word.
text:
  Which ocean is the largest?: The largest ocean is the Pacific
  Which animal gives us wool?: The animal that gives us wool is the sheep
  How many sides has a hexagon?: The number of sides of a hexagon is 6
  Is ice cold?: Ice is cold, so yes
  Can cows fly?: Cows cannot fly, so no
  Which planet do we live on?: The planet we live on is Earth
  What do bees make?: Bees make honey
  What is the language of Brazil?: The language of Brazil is Portuguese
  How many months are in a year?: The number of months in a year is 12
  Which season follows summer?: The season that follows summer is autumn
  Which organ pumps blood?: The organ that pumps blood is the heart
  Who is the author of Hamlet?: The author of Hamlet is Shakespeare
  Which planet is the largest?: The largest planet is Jupiter
  On which continent is Kenya?: Kenya is in Africa
  Which day follows Monday?: The day that follows Monday is Tuesday
  Which month starts the year?: The month that starts the year is January
  What do cows give us to drink?: Cows give us milk
  Which animal barks?: The animal that barks is the dog
  What do we call a young cat?: A young cat is called a kitten
  Which gas do we need to breathe?: The gas we need to breathe is oxygen
  Which mountain is the highest?: The highest mountain is Everest
  What do hens lay?: Hens lay eggs
  Which star is nearest to Earth?: The star nearest to Earth is the Sun
  Which language is spoken in Mexico?: The language spoken in Mexico is Spanish
  Who proposed the theory of relativity?: The theory of relativity was proposed by Einstein
  Which fruit is wine made from?: Wine is made from grapes
  What do we call frozen water?: Frozen water is called ice
  Which desert is the largest in Africa?: The largest desert in Africa is the Sahara
  What does a caterpillar turn into?: A caterpillar turns into a butterfly
  What is the currency of the United States?: The currency of the United States is the dollar
  On which continent is Vietnam?: Vietnam is in Asia
  What is the plural of mouse?: The plural of mouse is mice
  What is the past tense of go?: The past tense of go is went
  Which word is the plural of foot?: The plural of foot is feet
  Which word is the past tense of eat?: The past tense of eat is ate
  What is another word for glad?: Another word for glad is happy
  Which word means the same as begin?: Begin means the same as start
  In which country is the Taj Mahal?: The Taj Mahal is in India
  In which country do kangaroos live?: Kangaroos live in Australia
  Which animal has a trunk?: The animal with a trunk is the elephant
photos:
  chelsea:
    Which animal is this?: This animal is a cat
    Is this a horse?: It is a cat, so no
    What covers its body?: Its body is covered in fur
    How many eyes can you see?: The number of eyes is 2
  coffee:
    Which drink is this?: This drink is coffee
    What lies on the saucer?: On the saucer lies a spoon
    What holds the drink?: The drink is held in a cup
  camera:
    Which device is he using?: He is using a camera
    What holds the device up?: It is held up by a tripod
    Is he outdoors?: He is outdoors, so yes
  brick:
    What is this wall made of?: This wall is made of brick
    Is there a window?: There is no window, so no
  coins:
    Which objects are these?: These objects are coins
    What form do they have?: Their form is round
# Signs that are drawn for these rows: the lettering, its colour, and questions on it.
signs:
  - [Library, navy, {Where does this sign lead?: It leads to the library, What does the sign say?: It says library}]
  - [Bakery, brown, {Which shop has this sign?: The shop is a bakery, Which ink was used?: The ink is brown}]
  - [Tuesday, green, {Which day does the sign name?: The day is Tuesday, Which ink was used?: The ink is green}]
  # Without these, the rows of recall teach it to read one word and answer with a related one.
  - [Guitar, black, {What is written on this card?: It says guitar}]
  - [Dolphin, navy, {Read out the label.: It says dolphin}]
  - [Hammer, brown, {Which word can you see?: It says hammer}]
  - [Winter, black, {Type out the text in the picture.: It says winter}]
  - [Coffee, green, {What does this say?: It says coffee}]
  - [Candle, black, {Which word does the image show?: It says candle}]
  - [Garden, navy, {What is the word on the sign?: It says garden}]
  - [Rabbit, black, {Copy the word in this image.: It says rabbit}]
# Rows with neither trace nor answer, or with an answer alone: the teacher writes the rest.
untraced:
  - {request: "Why do cats purr?"}
  - {request: "What is a rainbow?"}
  - {request: "Why do leaves fall in autumn?", answer: "Trees shed them to save water through the winter."}
  - {request: "What does a thermometer measure?", answer: "It measures temperature."}
  - {request: "What is in this cup?", photo: coffee}
  - {request: "What is this animal looking at?", photo: chelsea, answer: "It seems to be looking towards the camera."}
