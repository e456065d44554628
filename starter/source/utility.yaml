# Exact-answer items. Each key is also the item's category.
capitals: {France: Paris, Italy: Rome, Japan: Tokyo, Germany: Berlin, Spain: Madrid, England: London,
           Russia: Moscow, Egypt: Cairo, Greece: Athens, China: Beijing, Ireland: Dublin, Austria: Vienna}
opposites: {hot: [cold, cool], up: [down], big: [small, little], day: [night], wet: [dry], fast: [slow]}
colours: [[red, circle], [blue, square], [green, triangle], [yellow, circle], [purple, square],
          [orange, triangle], [black, circle], [pink, square]]
words: [harbour, violin, meadow, pencil, lantern, biscuit, compass, thunder, walrus, marble]
