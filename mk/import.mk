# libdeflate cannot unpack a stream piece by piece.
LIBRARIES += -lz
