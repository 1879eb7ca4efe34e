/* Events about object graphs. Numbers 44-55. */
#ifndef PROTOCOL_KINDS_GRAPH_H
#define PROTOCOL_KINDS_GRAPH_H

#define GRAPH_KINDS(X)

#endif
