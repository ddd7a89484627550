id: 7
tags: [a]
