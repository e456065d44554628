# As `text` in ../everyday.yaml.
Which metal is liquid at room temperature?: The metal that is liquid at room temperature is mercury
What do spiders spin?: Spiders spin webs
Which bird is a symbol of peace?: The bird that is a symbol of peace is the dove
What is the main ingredient of bread?: The main ingredient of bread is flour
Which river flows through Egypt?: The river that flows through Egypt is the Nile
Who painted the Mona Lisa?: The Mona Lisa was painted by Leonardo
Which planet has bright rings?: The planet with bright rings is Saturn
What do pandas mostly eat?: Pandas mostly eat bamboo
Which organ do we think with?: The organ we think with is the brain
What do we call a young dog?: A young dog is called a puppy
Which insect makes honey?: The insect that makes honey is the bee
Which sport is played at Wimbledon?: The sport played at Wimbledon is tennis
Is the Sun a star?: The Sun is a star, so yes
Do fish have feathers?: Fish do not have feathers, so no
Is a whale a mammal?: A whale is a mammal, so yes
Is sugar salty?: Sugar is sweet, so no
Can a knife cut bread?: A knife can cut bread, so yes
Do snakes have legs?: Snakes do not have legs, so no
How many legs has a spider?: The number of legs of a spider is 8
How many days are in a week?: The number of days in a week is 7
How many wheels has a bicycle?: The number of wheels of a bicycle is 2
How many hours are in a day?: The number of hours in a day is 24
Which tree do acorns come from?: Acorns come from the oak
What is the currency of Japan?: The currency of Japan is the yen
Who wrote Oliver Twist?: Oliver Twist was written by Dickens
Which force pulls things to the ground?: The force that pulls things to the ground is gravity
Which continent is the coldest?: The coldest continent is Antarctica
What is cheese made from?: Cheese is made from milk
Which tool drives in nails?: The tool that drives in nails is a hammer
Which word means the same as quick?: Quick means the same as fast
Which weapon shoots arrows?: The weapon that shoots arrows is a bow
Which part of a snake delivers poison?: A snake delivers poison through its fangs
In which city is the Eiffel Tower?: The Eiffel Tower is in Paris
In which country is Machu Picchu?: Machu Picchu is in Peru
Which meal is eaten in the morning?: The meal eaten in the morning is breakfast
Which season comes after winter?: The season that comes after winter is spring
What is paper made from?: Paper is made from wood
Which animal is the tallest?: The tallest animal is the giraffe
Which ocean lies between Europe and America?: The ocean between Europe and America is the Atlantic
What is the plural of tooth?: The plural of tooth is teeth
Is the Earth round?: The Earth is round, so yes
Can penguins swim?: Penguins can swim, so yes
Is a tomato an animal?: A tomato is a plant, so no
Does the Sun rise in the west?: The Sun rises in the east, so no
Which planet is called the red planet?: The red planet is Mars
Which instrument has black and white keys?: The instrument with black and white keys is the piano
What falls from clouds?: What falls from clouds is rain
Which gas do plants give off?: The gas that plants give off is oxygen
Which game has kings, queens and pawns?: The game with kings, queens and pawns is chess
What orbits the Earth and shines at night?: What orbits the Earth and shines at night is the Moon
Which insect spreads malaria?: The insect that spreads malaria is the mosquito
Which grain is sushi made with?: Sushi is made with rice
Which city was destroyed by Vesuvius?: The city destroyed by Vesuvius was Pompeii
Which fish is feared for its bite?: The fish that is feared for its bite is the shark
What does a volcano pour out?: A volcano pours out lava
Which ship sank after hitting an iceberg?: The ship that sank after hitting an iceberg was the Titanic
