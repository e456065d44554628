# Drawn figures for questions on what a picture shows: the corners on a grid of 16, and the colours to draw each in.
star: {corners: [[8, 1], [10, 6], [15, 6], [11, 9], [13, 15], [8, 11], [3, 15], [5, 9], [1, 6], [6, 6]], colours: [yellow, blue, black]}
cross: {corners: [[6, 2], [10, 2], [10, 6], [14, 6], [14, 10], [10, 10], [10, 14], [6, 14], [6, 10], [2, 10], [2, 6], [6, 6]], colours: [red, purple, brown]}
arrow: {corners: [[1, 6], [9, 6], [9, 3], [15, 8], [9, 13], [9, 10], [1, 10]], colours: [green, orange, pink]}
