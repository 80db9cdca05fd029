# The node and edge tables that Gephi exports as CSV.
signs:
  profiles: [[Id, Label, timeset], [Id, Label, X, Y]]
  relations: [[Source, Target, Type, Id]]
profiles:
  ignore: [timeset, X, Y, Z, Size, Color]
relations: {src: Source, dst: Target}
