MARKUP = """<img src=x onerror="window.hacked=1">'"</script><b>&amp;\\"""
REFUSED = f"node {MARKUP}"
HOSTILE_INPUT = "<i>\"x'&lt;"

# The NPU has no Hardmax, the optimiser drops Identity, and fitting rewrites FastGelu.
MIXED = """
<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>
g (float[batch_size, 32] x) => (float[batch_size, 32] y) {
    [project] a = MatMul(x, weight)
    [idle] b = Identity(a)
    [refused] c = Hardmax(b)
    [gelu] d = com.microsoft.FastGelu(c)
    [last] y = Sigmoid(d)
}"""
