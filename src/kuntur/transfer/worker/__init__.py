"""The access point's end of a transfer: a process with one user's ids, to which the schedd only pumps bytes.

The schedd sends an order (what to do, and what the job's ad says) and then the body of the request,
whose first record holds its arguments. The order is trusted, and the body is not.

    action      arguments                   the rest of the body    the reply
    list        source                                              headers, small files, {}
    digest      source place                                        {digest, size}
    file        source place offset digest                          {offset, size}, blocks
    output      upload done                 headers, blocks, {}     {}
    checkpoint  upload done                 headers, blocks, {}     {}
    progress    upload                                              {done, offset}
    stream      name offset size last       blocks                  {size}
    spool                                   headers, blocks, {}     {}
    retrieve                                                        headers, blocks, {}

A record {failure} can take the place of anything in a reply. The orders log, discard and forget are
the schedd's own, and have no body.
"""
