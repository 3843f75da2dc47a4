    // A string, a number or an array of such values as JSON. It is ASCII, so that lone surrogates survive.
    static String json(Object value) {
        if (value instanceof long[]) return java.util.Arrays.toString((long[]) value);
        if (value instanceof Object[]) {
            var items = new java.util.StringJoiner(", ", "[", "]");
            for (Object item : (Object[]) value) items.add(json(item));
            return items.toString();
        }
        if (!(value instanceof String)) return String.valueOf(value);
        var text = new StringBuilder("\"");
        for (char c : ((String) value).toCharArray()) {
            if (c >= ' ' && c <= '~' && c != '"' && c != '\\') text.append(c);
            else text.append("\\u").append(Integer.toHexString(0x10000 | c), 1, 5);
        }
        return text.append('"').toString();
    }
