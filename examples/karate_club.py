"""Predict how Zachary's karate club split, from its friendships alone. Needs gpuspectral[networkx,plot]."""

import networkx as nx

import gpuspectral as gs

club = nx.karate_club_graph()
bounds = gs.cheeger_bounds(club)
side = bounds.cut.mask

joined_officer = [club.nodes[member]["club"] == "Officer" for member in club]
matches = int((side == joined_officer).sum())
print(f"The cut places {max(matches, len(club) - matches)} of {len(club)} members on the side that they took.")
print(f"Its conductance is {bounds.upper:.3f}, and no cut's is below about {bounds.lower:.3f}.")

layout = nx.spring_layout(club, seed=0)
ax = gs.plot.parts(club, side, [layout[member] for member in club])
ax.figure.savefig("karate_club.png", dpi=150)
