"""Making the clouds match what was ordered: allocate, render, deploy, release."""
