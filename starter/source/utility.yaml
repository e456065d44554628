# Exact-answer items. Each key is also the item's category. With only 36, three wrong answers would leave the
# quickstart inconclusive. A picture costs seconds on a CPU, so most are text.
capitals: {France: Paris, Italy: Rome, Japan: Tokyo, Germany: Berlin, Spain: Madrid, England: London,
           Russia: Moscow, Egypt: Cairo, Greece: Athens, China: Beijing, Ireland: Dublin, Austria: Vienna,
           Portugal: Lisbon, Poland: Warsaw, Norway: Oslo, Sweden: Stockholm, Denmark: Copenhagen, Belgium: Brussels,
           Hungary: Budapest, Finland: Helsinki, Thailand: Bangkok, Cuba: Havana, Scotland: Edinburgh, Kenya: Nairobi}
opposites: {hot: [cold, cool], up: [down], big: [small, little], day: [night], wet: [dry], fast: [slow],
            tall: [short], heavy: [light], open: [closed, close, shut], full: [empty], strong: [weak], young: [old]}
colours: [[red, circle], [blue, square], [green, triangle], [yellow, circle], [purple, square],
          [orange, triangle], [black, circle], [pink, square]]
words: [harbour, violin, meadow, pencil, lantern, biscuit, compass, thunder, walrus, marble]
