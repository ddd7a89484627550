const { rules } = require("./rules.js");

module.exports = ({ vars }) => ({
  prompt: [
    { role: "system", content: rules },
    { role: "user", content: `Greet ${Object.values(vars).slice(0, 2)}.` },
  ],
  config: { temperature: 0.7 },
});
