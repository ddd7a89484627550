export async function isLoud(output) {
  console.log("checking", output);
  return { pass: output === output.toUpperCase(), score: 1, reason: "is loud" };
}
