def edges_of(graph):
    """``{(name, name): weight}``, with each edge once and its ends in order."""
    entries, names = graph.adjacency().tocoo(), graph.names.tolist()
    return {tuple(sorted((names[u], names[v]))): float(w) for u, v, w in zip(entries.row, entries.col, entries.data)}
