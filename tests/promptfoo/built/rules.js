exports.rules = "Be brief.";
