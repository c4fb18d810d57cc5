background: [0, 0, 0]
car: [255, 0, 0]
