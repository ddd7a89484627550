RULES = "Be kind. {input}"
